//! OAuth, against a stand-in for the authorization server.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http_server::{CALLERS, HttpServer, RawResponse};
use super::names;
use crate::system::Lock;
use crate::tools::tests::http::CannedServer;

const RESOURCE: &str = "https://speaker.example/mcp";
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";

/// A listener whose authorization server says the same of every token.
struct OAuthRig {
    server: HttpServer,
    issuer: CannedServer,
    /// The status and the claims, or `None` for silence.
    answer: Arc<Mutex<Option<(&'static str, String)>>>,
    /// What the configuration has after [`CALLERS`].
    toml: String,
}

impl OAuthRig {
    async fn start() -> Self {
        let answer = Arc::new(Mutex::new(None));
        let shared = answer.clone();
        let issuer = CannedServer::start(move |_| shared.locked().clone()).await;
        let toml = format!(
            "[mcp.oauth]\nresource = '{RESOURCE}'\nissuer = 'https://login.example'\n\
             introspection_url = 'http://{}/introspect'\n\
             client_id = 'speaker'\nclient_secret = 's:t'\n\
             [caller.looker]\nscope = 'look'\nmax_risk = 'read'\n\
             [caller.worker]\nscope = 'act'",
            issuer.address
        );
        Self {
            server: HttpServer::start(&toml).await,
            issuer,
            answer,
            toml,
        }
    }

    /// From now on, the claims are those of a good token with these `changes`.
    fn claim(&self, changes: Value) {
        let mut claims = json!({ "active": true, "aud": RESOURCE, "scope": "act" });
        for (name, value) in changes.as_object().unwrap() {
            claims[name] = value.clone();
        }
        *self.answer.locked() = Some(("200 OK", claims.to_string()));
    }

    /// Reloads the same configuration, which has tokens checked again at once.
    fn reload(&self) {
        self.server.reload(&format!("{CALLERS}{}", self.toml));
    }
}

#[tokio::test]
async fn a_token_has_the_rights_of_its_strongest_scope() {
    let rig = OAuthRig::start().await;
    for (scope, tools) in [
        ("openid look", &["runs"][..]),
        ("look act", &["runs", "dawdle"]),
    ] {
        rig.claim(json!({ "scope": scope }));
        assert_eq!(names(&rig.server.list("any").await.message()), tools);
    }
}

#[tokio::test]
async fn the_token_and_our_credentials_are_form_encoded() {
    let mut rig = OAuthRig::start().await;
    rig.claim(json!({}));
    rig.server.list("a+b").await;

    let request = rig.issuer.requests.recv().await.unwrap();
    assert!(request.contains("Authorization: Basic c3BlYWtlcjpzJTNBdA==\r\n"));
    assert!(request.contains("\r\n\r\ntoken=a%2Bb&"));
}

#[tokio::test]
async fn only_an_active_access_token_for_this_speaker_is_accepted() {
    let rig = OAuthRig::start().await;
    for (changes, status) in [
        (json!({ "aud": ["other", RESOURCE] }), 200),
        (
            json!({ "token_type": "Bearer", "token_use": "access_token" }),
            200,
        ),
        (json!({ "scope": "looking" }), 403),
        (json!({ "aud": "https://other.example" }), 401),
        (json!({ "aud": null }), 401),
        (json!({ "exp": 1 }), 401),
        (json!({ "active": false }), 401),
        (
            json!({ "token_type": "Bearer", "token_use": "refresh_token" }),
            401,
        ),
        (json!({ "token_type": "refresh_token" }), 401),
        (json!({ "typ": "Refresh" }), 401),
        (json!({ "typ": "ID" }), 401),
        (json!({ "active": "true" }), 503),
    ] {
        rig.claim(changes.clone());
        assert_eq!(rig.server.list("any").await.status, status, "{changes}");
    }
}

#[tokio::test]
async fn a_failing_authorization_server_leaves_only_the_fixed_tokens() {
    let rig = OAuthRig::start().await;
    rig.claim(json!({}));
    rig.answer.locked().as_mut().unwrap().0 = "500 Internal Server Error";

    assert_eq!(rig.server.list("any").await.status, 503);
    assert_eq!(rig.server.list("agent-token").await.status, 200);
}

#[tokio::test]
async fn a_silent_authorization_server_opens_nothing() {
    let mut rig = OAuthRig::start().await;
    let text = rig.server.raw_post("any", "", "{}");
    let stream = rig.server.open(&text).await;
    rig.issuer.requests.recv().await.unwrap();

    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(5)).await;
    tokio::time::resume();

    assert_eq!(RawResponse::read(stream).await.status, 503);
}

#[tokio::test]
async fn the_challenge_names_the_scopes_and_the_metadata() {
    let rig = OAuthRig::start().await;
    let metadata = format!("resource_metadata=\"https://speaker.example{METADATA_PATH}\"");
    assert_eq!(
        rig.server.list("").await.header("www-authenticate"),
        format!(r#"Bearer realm="speakerd", scope="look act", {metadata}"#)
    );
}

#[tokio::test]
async fn the_metadata_needs_no_token() {
    let rig = OAuthRig::start().await;
    let response = rig
        .server
        .get(METADATA_PATH, "Host: speaker.example\r\n")
        .await;
    let expected = json!({
        "resource": RESOURCE,
        "authorization_servers": ["https://login.example"],
        "scopes_supported": ["look", "act"],
        "bearer_methods_supported": ["header"],
    });
    assert_eq!(response.message(), expected);
}

#[tokio::test]
async fn a_session_goes_on_under_a_refreshed_token() {
    let rig = OAuthRig::start().await;
    rig.claim(json!({}));
    let session = rig.server.open_session("first").await;
    assert_eq!(rig.server.ping("refreshed", &session).await, 200);
}

#[tokio::test]
async fn a_token_that_loses_its_rights_loses_its_stream_and_session() {
    for changes in [json!({ "active": false }), json!({ "scope": "look" })] {
        let rig = OAuthRig::start().await;
        rig.claim(json!({}));
        let session = rig.server.open_session("first").await;
        let stream = rig.server.open_stream("first", Some(&session)).await;

        rig.claim(changes);
        rig.reload();

        RawResponse::read(stream).await;
        rig.claim(json!({}));
        assert_eq!(rig.server.ping("another", &session).await, 404);
    }
}
