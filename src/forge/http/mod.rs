//! One service's API. Redirects are followed here, by hand, so that the token goes to the API's own origin alone.

mod fault;
mod proxy;
mod url;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

pub use fault::{Fault, Tolerate, tidy};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body};
pub use url::{Url, encode, encode_path};

use super::site::Site;
use super::token::Token;
use crate::sys::process::signals;
use crate::sys::text;

/// How long a connection may be silent, and how long one request may take in all.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const REQUEST_LIMIT: Duration = Duration::from_secs(60);
const MAX_JSON: u64 = 32 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_PAGES: usize = 30;
const MAX_REMEMBERED: usize = 256;

pub struct Api {
    agent: Agent,
    site: Site,
    token: Token,
    /// Answers by address. A service that is shown their ETag need not send them again.
    remembered: HashMap<String, Page>,
}

#[derive(Clone)]
struct Page {
    body: Arc<[u8]>,
    etag: Option<String>,
    /// The reference to the next page. It is empty where the service says only that there is one.
    next: Option<String>,
}

struct Call<'a> {
    method: Method,
    url: Url,
    kind: Kind<'a>,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Read {
        etag: Option<&'a str>,
    },
    Write(&'a Value),
    /// It may be stored on another host.
    Log,
    Presigned,
}

impl Api {
    pub fn new(site: Site) -> anyhow::Result<Self> {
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
            .timeout_connect(Some(SILENCE_LIMIT))
            .timeout_per_read(Some(SILENCE_LIMIT))
            .timeout_global(Some(REQUEST_LIMIT));
        Ok(Self {
            agent: config.build().into(),
            token: Token::find(&site)?,
            site,
            remembered: HashMap::new(),
        })
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Fault> {
        let url = self.url(path)?;
        let page = self.page(&url)?;
        self.parse(&url, &page.body)
    }

    /// Every item of a list that GitHub or GitLab serves in pages. `items` takes them out of one page.
    pub fn list<P: DeserializeOwned, T>(
        &mut self,
        path: &str,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Fault> {
        let first = format!(
            "{path}{}per_page=100",
            if path.contains('?') { '&' } else { '?' }
        );
        let mut url = self.url(&first)?;
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let page = self.page(&url)?;
            all.extend(items(self.parse(&url, &page.body)?));
            let Some(next) = page.next else {
                return Ok(all);
            };
            // A server behind a gateway may link to a name of its own, which must not get the token.
            url = match url
                .join(&next)
                .filter(|next| next.has_origin_of(&self.site.base))
            {
                Some(next) => next,
                None => self.url(&format!("{first}&page={}", number + 1))?,
            };
        }
        Err(self.too_many_pages(path))
    }

    /// The items of a list that CircleCI serves in pages, until `is_enough` says so of those read.
    pub fn list_by_token<T: DeserializeOwned>(
        &mut self,
        path: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>, Fault> {
        #[derive(serde::Deserialize)]
        struct Items<T> {
            items: Vec<T>,
            next_page_token: Option<String>,
        }
        let (mut next, mut all) = (path.to_owned(), Vec::new());
        for _ in 0..MAX_PAGES {
            let page: Items<T> = self.get(&next)?;
            all.extend(page.items);
            let token = page
                .next_page_token
                .filter(|token| !token.is_empty() && !is_enough(&all));
            let Some(token) = token else { return Ok(all) };
            next = format!(
                "{path}{}page-token={}",
                if path.contains('?') { '&' } else { '?' },
                encode(&token)
            );
        }
        Err(self.too_many_pages(path))
    }

    /// `path` may also be a whole address on the API's origin.
    pub fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, Fault> {
        let url = Url::parse(path).map_or_else(|| self.url(path), Ok)?;
        let answer = self.call(Call {
            method,
            url: url.clone(),
            kind: Kind::Write(body),
        })?;
        self.parse(&url, &read(&url, answer.into_body())?)
    }

    /// A POST whose answer says nothing of use, and may be empty.
    pub fn post(&self, path: &str, body: &Value) -> Result<(), Fault> {
        self.call(Call {
            method: Method::POST,
            url: self.url(path)?,
            kind: Kind::Write(body),
        })
        .map(drop)
    }

    pub fn log(&self, path: &str) -> Result<impl BufRead + use<>, Fault> {
        let answer = self.call(Call {
            method: Method::GET,
            url: self.url(path)?,
            kind: Kind::Log,
        })?;
        Ok(BufReader::new(answer.into_body().into_reader()))
    }

    /// Reads an address that carries its own signature, and so gets no token.
    pub fn presigned(&self, address: &str) -> Result<impl BufRead + use<>, Fault> {
        let url = self
            .site
            .base
            .join(address)
            .ok_or_else(|| Fault::human("its address is not valid".into()))?;
        let answer = self.call(Call {
            method: Method::GET,
            url,
            kind: Kind::Presigned,
        })?;
        Ok(BufReader::new(answer.into_body().into_reader()))
    }

    fn url(&self, path: &str) -> Result<Url, Fault> {
        Url::parse(&format!("{}{path}", self.site.base.as_str()))
            .ok_or_else(|| Fault::human(format!("cannot make an address of {path}")))
    }

    fn page(&mut self, url: &Url) -> Result<Page, Fault> {
        let known = self.remembered.get(url.as_str());
        let etag = known.and_then(|page| page.etag.as_deref());
        let answer = self.call(Call {
            method: Method::GET,
            url: url.clone(),
            kind: Kind::Read { etag },
        })?;
        let (head, body) = answer.into_parts();
        if let Some(page) = known.filter(|_| head.status == 304) {
            return Ok(page.clone());
        }
        let etag = header(&head.headers, "etag").map(str::to_owned);
        let page = Page {
            body: read(url, body)?.into(),
            etag,
            next: next_page(&head.headers),
        };
        if self.remembered.len() >= MAX_REMEMBERED {
            self.remembered.clear();
        }
        if page.etag.is_some() {
            self.remembered.insert(url.as_str().into(), page.clone());
        }
        Ok(page)
    }

    fn call(&self, mut call: Call) -> Result<Response<Body>, Fault> {
        let service = self.site.service.title;
        let asked = match call.kind {
            Kind::Log | Kind::Presigned => "the request for a log".to_owned(),
            _ => format!("{} {}", call.method, call.url.path()),
        };
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.call_once(&call)?;
            let target =
                header(answer.headers(), "location").and_then(|location| call.url.join(location));
            match (answer.status().as_u16(), target) {
                (200..=299 | 304, _) => return Ok(answer),
                (300..=399, Some(target)) => call.url = target,
                _ => return Err(Fault::of_answer(service, &asked, self.token.source, answer)),
            }
            if !call.url.has_origin_of(&self.site.base)
                && !matches!(call.kind, Kind::Log | Kind::Presigned)
            {
                return Err(Fault::human(format!(
                    "{service} redirected {asked} to {}://{}, where the token may not go; \
                     if the API has moved there, set RALPH_CI_URL",
                    call.url.scheme(),
                    call.url.host(),
                )));
            }
        }
        Err(Fault::transient(format!(
            "{service} redirected {asked} more than {MAX_REDIRECTS} times"
        )))
    }

    fn call_once(&self, call: &Call) -> Result<Response<Body>, Fault> {
        if signals::received().is_some() {
            return Err(Fault::transient("interrupted".into()));
        }
        let mut request = Request::builder()
            .method(&call.method)
            .uri(call.url.as_str());
        if call.url.has_origin_of(&self.site.base) && !matches!(call.kind, Kind::Presigned) {
            let (name, scheme) = self.site.service.token_header;
            request = request.header(name, format!("{scheme}{}", self.token.secret));
            request = self
                .site
                .service
                .headers
                .iter()
                .fold(request, |request, &(name, value)| {
                    request.header(name, value)
                });
        }
        match call.kind {
            Kind::Write(body) => self.run(
                &call.url,
                request
                    .header("content-type", "application/json")
                    .body(body.to_string()),
            ),
            Kind::Read { etag: Some(etag) } => {
                self.run(&call.url, request.header("if-none-match", etag).body(()))
            }
            _ => self.run(&call.url, request.body(())),
        }
    }

    fn run(
        &self,
        url: &Url,
        request: ureq::http::Result<Request<impl AsSendBody>>,
    ) -> Result<Response<Body>, Fault> {
        let proxy = proxy::choose(url)?;
        let request =
            request.map(|request| self.agent.configure_request(request).proxy(proxy).build());
        let answer = request
            .map_err(ureq::Error::from)
            .and_then(|request| self.agent.run(request));
        answer.map_err(|error| Fault::of_connection(url.host(), &error))
    }

    fn parse<T: DeserializeOwned>(&self, url: &Url, body: &[u8]) -> Result<T, Fault> {
        serde_json::from_slice(body).map_err(|error| {
            let is_page = body.trim_ascii_start().starts_with(b"<");
            let problem = if is_page {
                "it is a web page, not JSON".into()
            } else {
                error.to_string()
            };
            Fault::transient(format!(
                "cannot read {}'s answer to {}: {problem}",
                self.site.service.title,
                url.path()
            ))
        })
    }

    fn too_many_pages(&self, path: &str) -> Fault {
        Fault::human(format!(
            "{} has more than the limit of {MAX_PAGES} pages at {path}",
            self.site.service.title
        ))
    }
}

fn read(url: &Url, body: Body) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    match body
        .into_reader()
        .take(MAX_JSON + 1)
        .read_to_end(&mut bytes)
    {
        Ok(length) if length as u64 <= MAX_JSON => Ok(bytes),
        Ok(_) => Err(Fault::human(format!(
            "the answer to {} is over the limit of {}",
            url.path(),
            text::size(MAX_JSON)
        ))),
        Err(error) => Err(Fault::of_connection(url.host(), &error.into())),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim()).filter(|value| !value.is_empty())
}

fn next_page(headers: &HeaderMap) -> Option<String> {
    let links = headers
        .get_all("link")
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut links = links
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'));
    let next = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"));
    next.map(|(reference, _)| reference.to_owned())
        .or_else(|| header(headers, "x-next-page").map(|_| String::new()))
}
