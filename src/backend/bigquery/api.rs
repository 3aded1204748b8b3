//! The client of BigQuery's REST API: endpoint, credentials, and one method for each API method.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, ensure};
use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use url::{Host, Url};

use super::errors::{ApiError, ErrorSource, retry_with_backoff};
use super::resources::{
    ErrorDetail, ErrorResponse, Job, JobRequest, PageRequest, Permissions, ResultPage, TableMetadata,
};
use crate::config::{BigQueryConfig, Dataset};

const DEFAULT_ENDPOINT: &str = "https://bigquery.googleapis.com";
/// `gcloud auth application-default login` grants this one. Cancelling a job rules out a read-only scope, so IAM has to
/// prevent writes.
const OAUTH_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

type ApiResult<T> = Result<T, ApiError>;

/// A client for one dataset and the jobs of its project.
pub struct ApiClient {
    project_url: String,
    dataset_name: String,
    /// For an emulator on loopback, credentials are neither loaded nor sent.
    pub is_emulator: bool,
    may_use_metadata_server: bool,
    /// They are dropped when they are refused, because the library never reads its file again or retries after that.
    credentials: Mutex<Option<Credentials>>,
    /// Built on first use, because loading the system's certificates would delay start-up.
    http_client: OnceLock<reqwest::Result<Client>>,
}

impl ApiClient {
    /// Fails if `bigquery.endpoint` is set to anything but a loopback URL.
    pub fn new(dataset: &Dataset, config: &BigQueryConfig) -> anyhow::Result<Self> {
        let is_emulator = config.endpoint.is_some();
        let endpoint = Url::parse(config.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT))
            .context("bigquery.endpoint is not a URL")?;
        let is_loopback = matches!(endpoint.host(), Some(Host::Ipv4(ip)) if ip.is_loopback())
            || endpoint.host() == Some(Host::Domain("localhost"));
        ensure!(
            is_loopback || !is_emulator,
            "bigquery.endpoint is for an emulator on this machine, such as http://127.0.0.1:9050"
        );
        Ok(Self {
            project_url: format!(
                "{}/bigquery/v2/projects/{}",
                endpoint.as_str().trim_end_matches('/'),
                dataset.project
            ),
            dataset_name: dataset.name.clone(),
            is_emulator,
            may_use_metadata_server: config.use_metadata_server,
            credentials: Mutex::default(),
            http_client: OnceLock::new(),
        })
    }

    /// Calls `tables.get`, with retries.
    pub async fn get_table(&self, table_name: &str) -> ApiResult<TableMetadata> {
        let path = format!("datasets/{}/tables/{table_name}", self.dataset_name);
        self.send_with_retries(Method::GET, &path, |request| request).await
    }

    /// Returns those of `permissions` that the account has on the table, with retries.
    pub async fn test_permissions(&self, table_name: &str, permissions: &[&str]) -> ApiResult<Vec<String>> {
        let path = format!("datasets/{}/tables/{table_name}:testIamPermissions", self.dataset_name);
        let body = Permissions { permissions: permissions.iter().map(|&name| name.to_owned()).collect() };
        let granted: Permissions = self.send_with_retries(Method::POST, &path, |request| request.json(&body)).await?;
        Ok(granted.permissions)
    }

    /// Calls `jobs.insert`, with retries. Also fails if the job has already failed.
    pub async fn insert_job(&self, job: &JobRequest<'_>) -> ApiResult<Job> {
        self.send_with_retries(Method::POST, "jobs", |request| request.json(job)).await.and_then(check_job_status)
    }

    /// Calls `jobs.get` once. Also fails if the job has failed.
    pub async fn get_job(&self, job_id: &str, location: Option<&str>) -> ApiResult<Job> {
        let add_location = |request: RequestBuilder| request.query(location.map(|name| ("location", name)).as_slice());
        self.send_request(Method::GET, &format!("jobs/{job_id}"), add_location).await.and_then(check_job_status)
    }

    /// Calls `jobs.getQueryResults` once.
    pub async fn get_query_results(&self, job_id: &str, page: &PageRequest<'_>) -> ApiResult<ResultPage> {
        self.send_request(Method::GET, &format!("queries/{job_id}"), |request| request.query(page)).await
    }

    /// Calls `jobs.cancel` once.
    pub async fn cancel_job(&self, job_id: &str, location: Option<&str>) -> ApiResult<IgnoredAny> {
        let location = location.map(|name| ("location", name));
        let path = format!("jobs/{job_id}/cancel");
        self.send_request(Method::POST, &path, |request| request.query(location.as_slice()).json(&json!({}))).await
    }

    async fn send_with_retries<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        configure: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> ApiResult<T> {
        let attempt = || self.send_request(method.clone(), path, &configure);
        retry_with_backoff(attempt, ApiError::is_transient_request_error).await
    }

    async fn send_request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        configure: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> ApiResult<T> {
        let mut request = configure(self.get_http_client()?.request(method, format!("{}/{path}", self.project_url)));
        if !self.is_emulator {
            request = request.headers(self.fetch_auth_headers().await?);
        }
        let to_transport_error = |error: reqwest::Error| ApiError::from_transport(error.without_url());
        let response = request.send().await.map_err(to_transport_error)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(to_transport_error);
        }
        if status == StatusCode::UNAUTHORIZED {
            self.credentials.lock().take();
        }
        // The body of a proxy's error page is not an `ErrorResponse`.
        let body = response.json::<ErrorResponse>().await.ok();
        let detail = body.and_then(|body| body.error.errors.into_iter().next()).unwrap_or_default();
        Err(ApiError { source: ErrorSource::Http(status.as_u16()), detail })
    }

    fn get_http_client(&self) -> ApiResult<&Client> {
        let build_client = || {
            let builder = Client::builder().timeout(REQUEST_TIMEOUT).redirect(reqwest::redirect::Policy::none());
            if self.is_emulator { builder.no_proxy().tls_certs_only([]) } else { builder }.build()
        };
        self.http_client.get_or_init(build_client).as_ref().map_err(ApiError::from_transport)
    }

    async fn fetch_auth_headers(&self) -> ApiResult<HeaderMap> {
        // The library's own errors are dropped, because they can quote a token endpoint's response.
        let build_error = |is_transient| ApiError {
            source: if is_transient { ErrorSource::Transport } else { ErrorSource::Http(401) },
            detail: ErrorDetail::default(),
        };
        let cached = self.credentials.lock().clone();
        let credentials = match cached {
            Some(credentials) => credentials,
            None if self.may_use_metadata_server || has_credentials_file() => {
                let credentials =
                    Builder::default().with_scopes([OAUTH_SCOPE]).build().map_err(|_| build_error(false))?;
                self.credentials.lock().get_or_insert(credentials).clone()
            }
            None => return Err(build_error(false)),
        };
        match credentials.headers(Default::default()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(CacheableResource::NotModified) => Err(build_error(true)),
            Err(error) => {
                self.credentials.lock().take_if(|_| !error.is_transient());
                Err(build_error(error.is_transient()))
            }
        }
    }
}

/// A failed job is reported with HTTP status 200.
fn check_job_status(mut job: Job) -> ApiResult<Job> {
    match job.status.take().and_then(|status| status.error_result) {
        None => Ok(job),
        Some(detail) => Err(ApiError { source: ErrorSource::Job, detail }),
    }
}

/// Checks the locations that the library tries before it falls back to the metadata server.
fn has_credentials_file() -> bool {
    let (home_variable, directory) = crate::platform::GCLOUD_DIRECTORY;
    let default_path = std::env::var_os(home_variable)
        .map(|home| PathBuf::from(home).join(directory).join("application_default_credentials.json"));
    std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_some() || default_path.is_some_and(|path| path.is_file())
}
