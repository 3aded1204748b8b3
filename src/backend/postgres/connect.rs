//! Opens connections from a URL. A remote host must present a certificate that is valid for its name.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use itertools::Itertools;
use tokio_postgres::config::{Host, SslMode, SslNegotiation};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::DriverError;
use super::tls::TlsSettings;
use crate::config::SecretUrl;
use crate::types::text::quote_text;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The driver does not know these, or does not interpret them as libpq does.
const OWN_OPTIONS: [&str; 6] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "gssencmode", "schema"];
/// Providers add these for other clients' pools. Nothing here outlives a transaction, so any pooler works without them.
const IGNORED_OPTIONS: [&str; 4] = ["pgbouncer", "supa", "connection_limit", "pool_timeout"];

/// The connection settings, from which the pool creates connections.
pub struct Connector {
    config: Config,
    /// The schema in which tables are found, in place of the account's search path.
    pub schema_name: Option<String>,
    tls_settings: TlsSettings,
    tls: OnceLock<Result<MakeRustlsConnect, rustls::Error>>,
}

impl Connector {
    /// Parses `url` and reads its certificates, without connecting.
    pub fn new(url: &SecretUrl) -> Result<Self> {
        let (base_url, query) =
            url.expose().rsplit_once('?').filter(|(_, query)| !query.contains('@')).unwrap_or((url.expose(), ""));
        let get_option = |name: &str| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
        };
        let get_name = |pair: &str| pair.split('=').next().unwrap_or_default().to_owned();
        let is_for_driver =
            |pair: &&str| !OWN_OPTIONS.iter().chain(&IGNORED_OPTIONS).any(|&name| name == get_name(pair));
        let mut driver_options = query.split_terminator('&').filter(is_for_driver);
        // After `password=`, what looks like an option may be the rest of a password that was not percent-encoded.
        let is_invalid =
            |pair: &&str| !query.contains("password=") && format!("postgres://?{pair}").parse::<Config>().is_err();
        if let Some(pair) = driver_options.clone().find(is_invalid) {
            bail!(
                "the PostgreSQL URL's option {} is unknown or has an invalid value; remove it",
                quote_text(&get_name(pair))
            );
        }
        ensure!(
            get_option("gssencmode").is_none_or(|mode| mode != "require"),
            "gssencmode=require is not supported; remove it from the PostgreSQL URL, and TLS is used"
        );
        let (driver_options, tls_settings) = (driver_options.join("&"), TlsSettings::read(get_option)?);
        // The parser's own message could quote part of the password.
        let mut config: Config = format!("{base_url}?{driver_options}").parse().map_err(|_| {
            anyhow!("the PostgreSQL URL cannot be read; write postgres://USER@HOST:PORT/DATABASE, and percent-encode a password or give it in PGPASSWORD")
        })?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let asks_for_tls = tls_settings.has_certificates() || config.get_ssl_negotiation() == SslNegotiation::Direct;
        config.ssl_mode(match get_option("sslmode").as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("prefer" | "allow") if is_local && !asks_for_tls => SslMode::Disable,
            None | Some("prefer" | "allow" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => bail!("sslmode in the PostgreSQL URL must be verify-full, verify-ca or disable"),
        });
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        let timeout = config.get_connect_timeout().copied().unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        config.application_name(env!("CARGO_PKG_NAME")).connect_timeout(timeout);
        Ok(Self { config, schema_name: get_option("schema"), tls_settings, tls: OnceLock::new() })
    }

    /// Built on first use, because reading the system's certificates would delay start-up.
    fn get_tls_connector(&self) -> Result<MakeRustlsConnect, rustls::Error> {
        let uses_tls = self.config.get_ssl_mode() == SslMode::Require;
        self.tls.get_or_init(|| self.tls_settings.build_config(uses_tls).map(MakeRustlsConnect::new)).clone()
    }

    /// Asks the server, on a new connection, to cancel the query that `client` is running.
    pub async fn cancel_query(&self, client: &Client) -> Result<(), DriverError> {
        Ok(client.cancel_token().cancel_query(self.get_tls_connector()?).await?)
    }
}

impl Manager for Connector {
    type Type = Client;
    type Error = DriverError;

    async fn create(&self) -> Result<Client, DriverError> {
        let (client, connection) = self.config.connect(self.get_tls_connector()?).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// Sends no test query: a connection that has failed unnoticed causes a retry instead.
    async fn recycle(&self, client: &mut Client, _: &Metrics) -> RecycleResult<DriverError> {
        if client.is_closed() { Err(RecycleError::message("the connection is closed")) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Location;

    #[test]
    fn only_a_local_host_or_an_explicit_choice_goes_without_verified_tls() {
        for (url, expected) in [
            ("postgres://u@db.invalid/shop", SslMode::Require),
            ("postgres://u@db.invalid/shop?sslmode=prefer", SslMode::Require),
            ("postgres://u@localhost,db.invalid/shop", SslMode::Require),
            ("postgres://u@localhost/shop?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://u@localhost/shop?sslmode=verify-full", SslMode::Require),
            ("postgres://u@db.invalid/shop?sslmode=disable", SslMode::Disable),
            ("postgres://u@127.0.0.1:5433/shop", SslMode::Disable),
        ] {
            let Ok(Location::Postgres(secret)) = Location::parse(url.into()) else { panic!("{url}") };
            assert_eq!(Connector::new(&secret).unwrap().config.get_ssl_mode(), expected, "{url}");
        }
    }
}
