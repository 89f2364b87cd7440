//! Answers that are not what was asked for, redirects and proxies.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

use super::Project;
use super::fake::{Reply, Service, TOKEN};
use crate::sandbox::assert_lacks;

#[test]
fn an_unreadable_answer_is_an_error() {
    for project in Project::on_each() {
        for (reply, words) in [
            (Reply::message(429, "Slow down"), "429 (Slow down)"),
            (
                Reply::typed(502, "text/html", "<h1>Bad Gateway</h1>"),
                "502",
            ),
            (
                Reply::typed(200, "text/html", "\n<!doctype html>Sign in"),
                "a web page, not JSON",
            ),
            (
                Reply::typed(200, "application/json", "{\"items\": ["),
                "cannot read",
            ),
            (Reply::typed(200, "application/json", ""), "cannot read"),
            (Reply::json(200, json!({})), "cannot read"),
            (Reply::redirect("/again"), "more than 5 times"),
        ] {
            project.ci.intercept(move |_| Some(reply.clone()));
            assert_eq!(project.status().exits(2).says(words).stdout, "");
        }
    }
}

#[test]
fn a_page_that_fails_or_never_ends_is_not_green() {
    let project = Project::on(Service::Github);
    let page = Reply::json(
        200,
        json!({"statuses": [{"context": "first", "state": "success"}]}),
    );
    let page = page.with("Link", "<?page=2>; rel=next");
    project
        .ci
        .intercept(move |asked| asked.path.ends_with("/status").then(|| page.clone()));
    project.status().exits(2).says("limit of 30 pages");

    project
        .ci
        .intercept(|asked| asked.param("page").map(|_| Reply::message(500, "Oops")));
    project.status().exits(2).says("500");
}

#[test]
fn the_token_follows_a_redirect_only_within_the_api() {
    for project in Project::on_each() {
        project.ci.intercept(|asked| {
            let query: String = asked
                .query
                .iter()
                .map(|(name, value)| format!("{name}={value}&"))
                .collect();
            asked
                .param("moved")
                .is_none()
                .then(|| Reply::redirect(&format!("{}?{query}moved=1", asked.path)))
        });
        project.status().ok();

        let elsewhere = project.ci.storage.url.clone();
        project.ci.intercept(move |asked| {
            Some(Reply::redirect(&format!(
                "{elsewhere}{}?sig=hush",
                asked.path
            )))
        });
        assert_lacks(&project.status().exits(2).says("redirected").stderr, "hush");
        assert_eq!(project.ci.storage.heard(), "");
    }
}

#[test]
fn a_link_to_another_host_is_read_from_the_api_instead() {
    let project = Project::on(Service::Github);
    let link = format!("<{}/status?page=2>; rel=\"next\"", project.ci.storage.url);
    project.ci.intercept(move |asked| {
        let page = |state| {
            Reply::json(
                200,
                json!({"statuses": [{"context": state, "state": state}]}),
            )
        };
        let is_first = asked.param("page").is_none();
        asked.path.ends_with("/status").then(|| {
            if is_first {
                page("success").with("Link", &link)
            } else {
                page("failure")
            }
        })
    });
    assert_eq!(project.verdict(), "red");
    assert_lacks(&project.ci.storage.heard(), TOKEN);
}

/// A proxy that takes every tunnel to one server on loopback. Gives its address and its count of tunnels.
fn proxy_to(server: &str) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, server) = (
        listener.local_addr().unwrap(),
        server.trim_start_matches("http://").to_owned(),
    );
    let tunnels = Arc::new(AtomicUsize::new(0));
    let counter = tunnels.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            assert_eq!(head[0], format!("CONNECT {server} HTTP/1.1"));
            counter.fetch_add(1, Ordering::SeqCst);
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (format!("http://{address}"), tunnels)
}

#[test]
fn the_proxy_for_the_scheme_is_used_unless_the_host_is_exempt() {
    let mut project = Project::on(Service::Gitlab);
    let (proxy, tunnels) = proxy_to(&project.ci.api.url);
    for (name, value, is_used) in [
        ("HTTPS_PROXY", proxy.as_str(), false),
        ("http_proxy", &proxy, true),
        ("NO_PROXY", "ci.example, 10.0.0.0/8", true),
        ("NO_PROXY", "ci.example, 127.0.0.0/8", false),
    ] {
        project.sandbox.set_env(name, value);
        project.status().ok();
        assert_eq!(
            tunnels.swap(0, Ordering::SeqCst) > 0,
            is_used,
            "{name}={value}"
        );
    }
    project.sandbox.set_env("NO_PROXY", "");
    project
        .sandbox
        .set_env("http_proxy", &proxy.replace("http", "socks5"));
    project
        .status()
        .exits(2)
        .says("HTTP_PROXY must be an HTTP proxy");
}
