//! An HTTP server on loopback that answers with a function, and remembers what it was asked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};
use tiny_http::{Header, Response};

#[derive(Clone, Debug, Serialize)]
pub struct Asked {
    pub method: String,
    /// As it was sent, without the query.
    pub path: String,
    pub query: HashMap<String, String>,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Reply {
    /// Zero for a connection that stays open and silent.
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub struct Server {
    pub url: String,
    http: Arc<tiny_http::Server>,
    exchanges: Arc<Mutex<Vec<(Asked, Reply)>>>,
}

impl Server {
    /// `answer` is also given the server's address, as the client named it.
    pub fn start(mut answer: impl FnMut(&Asked, &str) -> Reply + Send + 'static) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self {
            url: format!("http://{}", http.server_addr()),
            http,
            exchanges: Arc::default(),
        };
        let (http, exchanges) = (server.http.clone(), server.exchanges.clone());
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut request in http.incoming_requests() {
                let asked = Asked::read(&mut request);
                let reply = answer(&asked, &format!("http://{}", asked.headers["host"]));
                exchanges.lock().unwrap().push((asked, reply.clone()));
                if reply.status == 0 {
                    stalled.push(request);
                    continue;
                }
                let mut response = Response::from_data(reply.body).with_status_code(reply.status);
                for (name, value) in reply.headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                // The client may have gone.
                let _ = request.respond(response);
            }
        });
        server
    }

    pub fn exchanges(&self) -> Vec<(Asked, Reply)> {
        self.exchanges.lock().unwrap().clone()
    }

    /// Everything that the server was sent, as text.
    pub fn heard(&self) -> String {
        self.exchanges()
            .iter()
            .map(|(asked, _)| format!("{asked:?}\n"))
            .collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into()
}

impl Asked {
    fn read(request: &mut tiny_http::Request) -> Self {
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        // A client that takes this server for its proxy names the host as well.
        let target = request
            .url()
            .strip_prefix("http://")
            .and_then(|rest| Some(&rest[rest.find('/')?..]));
        let target = target.unwrap_or(request.url());
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let header = |header: &Header| {
            (
                header.field.to_string().to_lowercase(),
                header.value.to_string(),
            )
        };
        Self {
            method: request.method().to_string(),
            path: path.into(),
            query: pairs
                .map(|(name, value)| (decode(name), decode(&value.replace('+', " "))))
                .collect(),
            headers: request.headers().iter().map(header).collect(),
            body,
        }
    }

    pub fn segments(&self) -> Vec<String> {
        self.path.split('/').skip(1).map(decode).collect()
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Whether a filter in the query lets the value through.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.param(name).is_none_or(|wanted| wanted == value)
    }
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self::typed(status, "application/json", &body.to_string())
    }

    pub fn message(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    pub fn typed(status: u16, content_type: &str, body: &str) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
        .with("Content-Type", content_type)
    }

    pub fn redirect(location: &str) -> Self {
        Self::typed(302, "text/html", "").with("Location", location)
    }

    pub fn stall() -> Self {
        Self::default()
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}
