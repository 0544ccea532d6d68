//! Signing in to OpenRouter, which lets any client do so: OAuth with PKCE, ending in an ordinary API key.
//!
//! The browser is sent back to a port on this machine. Over SSH that page fails to load, and the user pastes its
//! address instead. The code in it is of no use without the verifier, which never leaves this process until the end.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde_json::json;
use smol::future::FutureExt;
use smol::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use smol::{Async, Timer};

use super::service::Service;
use crate::config::models::{OPENROUTER, Registry, Variables};

/// Browsers open spare connections and send nothing on them.
const REQUEST_WAIT: Duration = Duration::from_secs(2);
const REQUEST_BYTES: u64 = 16 << 10;

pub const INSTRUCTIONS: &str = "If the browser is on another machine, it ends on a page that does not load. \
    Paste that page's address here, or the code in it.";

pub struct SignIn {
    /// The page on which the user gives consent.
    pub url: String,
    verifier: String,
    listener: Async<TcpListener>,
    /// Random, so that no other page or program can pass for the redirect.
    callback_path: String,
    service: Service,
}

fn random_text() -> Result<String> {
    let bytes =
        generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}

impl SignIn {
    pub fn start(registry: &Registry) -> Result<Self> {
        let api =
            registry.default_of(OPENROUTER).context("OpenRouter's entry in models.json is broken")?.base_url.clone();
        let origin = api.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        let listener = Async::<TcpListener>::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen for the browser")?;
        let (verifier, callback_path) = (random_text()?, format!("/{}", &random_text()?[..16]));
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("callback_url", &format!("http://{}{callback_path}", listener.get_ref().local_addr()?))
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256")
            .finish();
        let service = Service::new(registry, &api, None);
        Ok(Self { url: format!("{origin}/auth?{query}"), verifier, listener, callback_path, service })
    }

    /// Opens the page, if the user sits at this machine's screen. Its address is shown anyway, so a failure is not.
    pub fn open_browser(&self, environment: &Variables) {
        let is_set = |name| environment.get(name).is_some();
        let program = match () {
            _ if is_set("SSH_CONNECTION") || is_set("SSH_TTY") => return,
            _ if cfg!(target_os = "macos") => "open",
            _ if is_set("WSL_DISTRO_NAME") => "wslview",
            _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open",
            _ => return,
        };
        let mut command = Command::new(program);
        command.arg(&self.url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        smol::unblock(move || command.status()).detach();
    }

    /// Waits for a browser on this machine to come back with the code.
    pub async fn code_from_browser(&self) -> Result<String> {
        loop {
            let (browser, _) = self.listener.accept().await?;
            let too_late = async {
                Timer::after(REQUEST_WAIT).await;
                None
            };
            if let Some(target) = self.answer(browser).or(too_late).await {
                return code_in(&target);
            }
        }
    }

    /// Answers one request, and returns its path and query if it was the redirect.
    async fn answer(&self, mut browser: Async<TcpStream>) -> Option<String> {
        let (mut reader, mut head) = (BufReader::new((&browser).take(REQUEST_BYTES)), String::new());
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).await.ok()? > 0 {}
        let target = head.split(' ').nth(1).filter(|target| target.split('?').next() == Some(&self.callback_path));
        let (status, page) =
            if target.is_some() { ("200 OK", "You can go back to pith.") } else { ("404 Not Found", "") };
        let length = page.len();
        let response =
            format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\r\n{page}");
        // The code is good even if the browser has left.
        let _ = browser.write_all(response.as_bytes()).await;
        target.map(String::from)
    }

    /// Trades the code for a key, and saves that.
    pub async fn finish(&self, registry: &Registry, code: &str) -> Result<()> {
        let proof = json!({"code": code, "code_verifier": self.verifier, "code_challenge_method": "S256"});
        let answer = self.service.call("/auth/keys", Some(proof)).await.context("OpenRouter did not take the code")?;
        // In `auth.json` a `!` would start a command, and a `$` name a variable.
        let key = answer["key"].as_str().filter(|key| !key.is_empty() && !key.contains(['!', '$']));
        registry.store_key(OPENROUTER, key.context("OpenRouter's answer holds no key")?, &[])
    }
}

/// The code in what the user pasted: the address that the browser was sent to, or the code itself.
pub fn code_in(pasted: &str) -> Result<String> {
    let pasted = pasted.trim();
    ensure!(!pasted.is_empty(), "Paste the address or the code");
    if !pasted.contains(['?', '/']) && !pasted.starts_with("code=") {
        return Ok(pasted.into());
    }
    let query = pasted.split_once('?').map_or(pasted, |(_, query)| query).split('#').next().unwrap_or_default();
    let code = form_urlencoded::parse(query.as_bytes()).find(|(name, code)| name == "code" && !code.is_empty());
    code.map(|(_, code)| code.into()).context("That address holds no code; the sign-in was refused or is not finished")
}
