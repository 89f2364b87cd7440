//! Sends requests to one API. Redirects are followed here, by hand, so that the token goes to the API's own origin alone.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body};

use super::error::ApiError;
use super::headers::{NextPage, header, next_page};
use super::proxy;
use super::url::{HttpUrl, encode};
use crate::sys::process::signals;
use crate::sys::text;

/// How long a connection may be silent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long one request may take in all.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: u64 = 32 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_PAGES: usize = 30;
const MAX_CACHED_PAGES: usize = 256;

/// A secret that an API accepts.
pub struct ApiToken {
    pub secret: String,
    /// Where it came from, so that a refusal can say what to renew.
    pub source: &'static str,
}

/// Where an API is, and what its requests must carry.
pub struct ApiAccess {
    /// The service's name in messages.
    pub title: &'static str,
    /// The API's address. The token and the headers go to its origin alone.
    pub base: HttpUrl,
    pub token: ApiToken,
    /// Gives a new secret when the API has refused the token, if there is a way to get one.
    pub renew: Box<dyn Fn() -> Option<String>>,
    /// The header that carries the token, and what stands before the token there.
    pub token_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
}

/// A client for one API.
pub struct ApiClient {
    agent: Agent,
    access: ApiAccess,
    /// The token's secret, which a renewal replaces.
    secret: RefCell<String>,
    /// Earlier responses by address. A service that is shown their ETag need not send them again.
    cache: HashMap<String, ResponsePage>,
}

/// The response to a GET: one object, or one page of a list.
#[derive(Clone)]
struct ResponsePage {
    body: Arc<[u8]>,
    etag: Option<String>,
    next: NextPage,
}

/// A request that is about to be sent.
struct ApiRequest<'a> {
    method: Method,
    url: HttpUrl,
    kind: RequestKind<'a>,
}

/// What a request is for, which decides what it carries and where it may be redirected.
#[derive(Clone, Copy)]
enum RequestKind<'a> {
    Read {
        etag: Option<&'a str>,
    },
    Write(&'a Value),
    /// A job's log, which may be stored on another host.
    Log,
    /// A log whose address carries its own signature. It never gets the token.
    Presigned,
}

impl ApiClient {
    pub fn new(access: ApiAccess) -> Self {
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds for every target"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(SILENCE_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_global(Some(REQUEST_TIMEOUT));
        Self {
            agent: config.build().into(),
            secret: RefCell::new(access.token.secret.clone()),
            access,
            cache: HashMap::new(),
        }
    }

    /// The API's address.
    pub fn base(&self) -> &HttpUrl {
        &self.access.base
    }

    /// Reads one JSON value.
    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, ApiError> {
        let url = self.url(path)?;
        let page = self.page(&url)?;
        self.parse(&url, &page.body)
    }

    /// Reads every item of a list that GitHub or GitLab serves in pages. `items` takes them out of one page.
    pub fn list<P: DeserializeOwned, T>(
        &mut self,
        path: &str,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, ApiError> {
        let first = with_parameter(path, "per_page=100");
        let mut url = self.url(&first)?;
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let page = self.page(&url)?;
            all.extend(items(self.parse(&url, &page.body)?));
            let link = match page.next {
                NextPage::None => return Ok(all),
                NextPage::Link(reference) => url.join(&reference),
                NextPage::Unlinked => None,
            };
            url = match link {
                // A server behind a gateway may link to a name of its own, which must not get the token.
                Some(link) if link.has_origin_of(self.base()) => link,
                _ => self.url(&format!("{first}&page={}", number + 1))?,
            };
        }
        Err(self.too_many_pages(path))
    }

    /// Reads a list that CircleCI serves in pages, until `is_enough` says so of the items read.
    pub fn list_by_token<T: DeserializeOwned>(
        &mut self,
        path: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>, ApiError> {
        #[derive(serde::Deserialize)]
        struct TokenPage<T> {
            items: Vec<T>,
            next_page_token: Option<String>,
        }
        let mut next = path.to_owned();
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let page: TokenPage<T> = self.get(&next)?;
            all.extend(page.items);
            let token = page.next_page_token.unwrap_or_default();
            if token.is_empty() || is_enough(&all) {
                return Ok(all);
            }
            next = with_parameter(path, &format!("page-token={}", encode(&token)));
        }
        Err(self.too_many_pages(path))
    }

    /// Sends JSON and reads the JSON response. `path` may also be a whole address on the API's origin.
    pub fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, ApiError> {
        let url = match HttpUrl::parse(path) {
            Some(url) => url,
            None => self.url(path)?,
        };
        let response = self.call(ApiRequest {
            method,
            url: url.clone(),
            kind: RequestKind::Write(body),
        })?;
        self.parse(&url, &read_json_body(&url, response.into_body())?)
    }

    /// Sends a POST whose response says nothing of use, and may be empty.
    pub fn post(&self, path: &str, body: &Value) -> Result<(), ApiError> {
        self.call(ApiRequest {
            method: Method::POST,
            url: self.url(path)?,
            kind: RequestKind::Write(body),
        })
        .map(drop)
    }

    /// Opens a job's log, which may be stored on another host.
    pub fn log(&self, path: &str) -> Result<impl BufRead + use<>, ApiError> {
        let response = self.call(ApiRequest {
            method: Method::GET,
            url: self.url(path)?,
            kind: RequestKind::Log,
        })?;
        Ok(BufReader::new(response.into_body().into_reader()))
    }

    /// Reads an address that carries its own signature, and so gets no token.
    pub fn presigned(&self, address: &str) -> Result<impl BufRead + use<>, ApiError> {
        let url = self
            .base()
            .join(address)
            .ok_or_else(|| ApiError::human("its address is not valid".into()))?;
        let response = self.call(ApiRequest {
            method: Method::GET,
            url,
            kind: RequestKind::Presigned,
        })?;
        Ok(BufReader::new(response.into_body().into_reader()))
    }

    fn url(&self, path: &str) -> Result<HttpUrl, ApiError> {
        HttpUrl::parse(&format!("{}{path}", self.base().as_prefix()))
            .ok_or_else(|| ApiError::human(format!("cannot make an address of {path}")))
    }

    /// Sends a GET, and answers from the cache if the service says that nothing has changed.
    fn page(&mut self, url: &HttpUrl) -> Result<ResponsePage, ApiError> {
        let cached = self.cache.get(url.as_str());
        let etag = cached.and_then(|page| page.etag.as_deref());
        let response = self.call(ApiRequest {
            method: Method::GET,
            url: url.clone(),
            kind: RequestKind::Read { etag },
        })?;
        let (head, body) = response.into_parts();
        if head.status == 304
            && let Some(page) = cached
        {
            return Ok(page.clone());
        }
        let etag = header(&head.headers, "etag").map(str::to_owned);
        let page = ResponsePage {
            body: read_json_body(url, body)?.into(),
            etag,
            next: next_page(&head.headers),
        };
        if self.cache.len() >= MAX_CACHED_PAGES {
            self.cache.clear();
        }
        if page.etag.is_some() {
            self.cache.insert(url.as_str().into(), page.clone());
        }
        Ok(page)
    }

    /// Sends a request and follows its redirects. Only a log may be on another origin than the API's.
    fn call(&self, mut call: ApiRequest) -> Result<Response<Body>, ApiError> {
        let service = self.access.title;
        let asked = match call.kind {
            RequestKind::Log | RequestKind::Presigned => "the request for a log".to_owned(),
            _ => format!("{} {}", call.method, call.url.path()),
        };
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.send_once(&call)?;
            if response.status() == 401 && call.url.has_origin_of(self.base()) && self.renew_token()
            {
                response = self.send_once(&call)?;
            }
            let target =
                header(response.headers(), "location").and_then(|location| call.url.join(location));
            match (response.status().as_u16(), target) {
                (200..=299 | 304, _) => return Ok(response),
                (300..=399, Some(target)) => call.url = target,
                _ => {
                    return Err(ApiError::from_response(
                        service,
                        &asked,
                        self.access.token.source,
                        response,
                    ));
                }
            }
            if !call.url.has_origin_of(self.base())
                && !matches!(call.kind, RequestKind::Log | RequestKind::Presigned)
            {
                return Err(ApiError::human(format!(
                    "{service} redirected {asked} to {}://{}, where the token may not go; \
                     if the API has moved there, set RALPH_CI_URL",
                    call.url.scheme(),
                    call.url.host(),
                )));
            }
        }
        Err(ApiError::transient(format!(
            "{service} redirected {asked} more than {MAX_REDIRECTS} times"
        )))
    }

    /// Replaces the token if another can be had, and says whether it did.
    fn renew_token(&self) -> bool {
        match (self.access.renew)() {
            Some(secret) => self.secret.replace(secret.clone()) != secret,
            None => false,
        }
    }

    /// Sends a request, with the token only if it goes to the API's origin.
    fn send_once(&self, call: &ApiRequest) -> Result<Response<Body>, ApiError> {
        if signals::received().is_some() {
            return Err(ApiError::transient("interrupted".into()));
        }
        let mut request = Request::builder()
            .method(&call.method)
            .uri(call.url.as_str());
        if call.url.has_origin_of(self.base()) && !matches!(call.kind, RequestKind::Presigned) {
            let (name, scheme) = self.access.token_header;
            request = request.header(name, format!("{scheme}{}", self.secret.borrow()));
            for &(name, value) in self.access.headers {
                request = request.header(name, value);
            }
        }
        match call.kind {
            RequestKind::Write(body) => self.run(
                &call.url,
                request
                    .header("content-type", "application/json")
                    .body(body.to_string()),
            ),
            RequestKind::Read { etag: Some(etag) } => {
                self.run(&call.url, request.header("if-none-match", etag).body(()))
            }
            _ => self.run(&call.url, request.body(())),
        }
    }

    fn run(
        &self,
        url: &HttpUrl,
        request: ureq::http::Result<Request<impl AsSendBody>>,
    ) -> Result<Response<Body>, ApiError> {
        let proxy = proxy::choose(url)?;
        let request =
            request.map(|request| self.agent.configure_request(request).proxy(proxy).build());
        let response = request
            .map_err(ureq::Error::from)
            .and_then(|request| self.agent.run(request));
        response.map_err(|error| ApiError::from_connection(url.host(), &error))
    }

    fn parse<T: DeserializeOwned>(&self, url: &HttpUrl, body: &[u8]) -> Result<T, ApiError> {
        serde_json::from_slice(body).map_err(|error| {
            let is_page = body.trim_ascii_start().starts_with(b"<");
            let problem = if is_page {
                "it is a web page, not JSON".into()
            } else {
                error.to_string()
            };
            ApiError::transient(format!(
                "cannot read {}'s answer to {}: {problem}",
                self.access.title,
                url.path()
            ))
        })
    }

    fn too_many_pages(&self, path: &str) -> ApiError {
        ApiError::human(format!(
            "{} has more than the limit of {MAX_PAGES} pages at {path}",
            self.access.title
        ))
    }
}

fn read_json_body(url: &HttpUrl, body: Body) -> Result<Vec<u8>, ApiError> {
    let mut bytes = Vec::new();
    match body
        .into_reader()
        .take(MAX_JSON_BYTES + 1)
        .read_to_end(&mut bytes)
    {
        Ok(length) if length as u64 <= MAX_JSON_BYTES => Ok(bytes),
        Ok(_) => Err(ApiError::human(format!(
            "the answer to {} is over the limit of {}",
            url.path(),
            text::size(MAX_JSON_BYTES)
        ))),
        Err(error) => Err(ApiError::from_connection(url.host(), &error.into())),
    }
}

/// Adds `name=value` to a path's query.
fn with_parameter(path: &str, parameter: &str) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{parameter}")
}
