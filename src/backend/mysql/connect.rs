//! Turns a URL into connection options. A remote host must present a certificate that is valid for its name.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use mysql_async::{Opts, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::SecretUrl;
use crate::platform;
use crate::types::text::quote_text;

const DEFAULT_PORT: u16 = 3306;
/// Frameworks put these in their URLs. The session sets its own character set and time zone.
const IGNORED_OPTIONS: [&str; 4] = ["charset", "serverversion", "timezone", "reconnect"];

/// Parses `secret` and reads its certificate file, without connecting. No error quotes a part that may be a password.
pub fn build_options(secret: &SecretUrl) -> Result<Opts> {
    let is_whole =
        |url: &Url| !url[url::Position::BeforePath..].contains('@') && url.path().len() > 1 && url.has_host();
    let url = Url::parse(secret.expose()).ok().filter(is_whole).context(
        "the MySQL URL cannot be read; write mysql://USER@HOST:PORT/DATABASE, and percent-encode a password or give it in MYSQL_PWD",
    )?;
    let (mut mode, mut root_file, mut socket) = (None, None, None);
    for (key, value) in url.query_pairs() {
        match key.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "sslmode" => mode = Some(value.to_ascii_lowercase().replace('-', "_")),
            "sslca" | "sslrootcert" => root_file = Some(platform::expand_tilde(&*value)),
            "socket" | "unixsocket" => socket = Some(value.into_owned()),
            name if IGNORED_OPTIONS.contains(&name) => {}
            _ => {
                bail!("the MySQL URL has the unknown option {}; it takes ssl-mode, ssl-ca and socket", quote_text(&key))
            }
        }
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = socket.is_some() || host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
    let mut tls = match mode.as_deref() {
        Some("disabled" | "disable") => None,
        None | Some("preferred") if is_local && root_file.is_none() => None,
        None | Some("preferred" | "required" | "require" | "verify_ca" | "verify_identity" | "verify_full") => {
            Some(SslOpts::default())
        }
        Some(_) => bail!("ssl-mode in the MySQL URL must be VERIFY_IDENTITY or DISABLED"),
    };
    if let Some(file) = root_file {
        ensure!(file.is_file(), "ssl-ca in the MySQL URL names {}, which is not a file", file.display());
        tls = tls.map(|tls| tls.with_root_certs(vec![file.into()]).with_disable_built_in_roots(true));
    }
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = OptsBuilder::default()
        .ip_or_hostname(host)
        .tcp_port(url.port().unwrap_or(DEFAULT_PORT))
        .socket(socket)
        .user(Some(decode(url.username())))
        .pass(url.password().map(decode).or_else(|| std::env::var("MYSQL_PWD").ok()))
        .db_name(Some(decode(url.path().trim_matches('/'))))
        // Otherwise the driver reconnects to whatever socket the server names.
        .prefer_socket(false)
        .ssl_opts(tls);
    Ok(options.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Location;

    #[test]
    fn only_a_local_host_or_an_explicit_choice_goes_without_verified_tls() {
        for (url, uses_tls) in [
            ("mysql://u@db.invalid/shop", true),
            ("mysql://u@db.invalid/shop?ssl-mode=PREFERRED", true),
            ("mariadb://u@localhost/shop?ssl-mode=REQUIRED", true),
            ("mysql://u@db.invalid/shop?ssl-mode=DISABLED", false),
            ("mysql://u@[::1]:3307/shop?charset=utf8&serverVersion=8", false),
        ] {
            let Ok(Location::Mysql(secret)) = Location::parse(url.into()) else { panic!("{url}") };
            let options = build_options(&secret).unwrap();
            assert_eq!(options.ssl_opts().map(SslOpts::accept_invalid_certs), uses_tls.then_some(false), "{url}");
        }
    }
}
