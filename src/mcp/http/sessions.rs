//! One caller's MCP service. Each caller has its own, so a session's id is of no use with another caller's token.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::{HeaderMap, Request};
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{
    SessionId, SessionManager, StreamableHttpServerConfig, StreamableHttpService,
};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::routes::Reply;
use crate::mcp::server::Server;
use crate::system::Lock;
use crate::tools::Dispatcher;

const MAX_SESSIONS: usize = 32;

pub struct Sessions {
    service: StreamableHttpService<Server, LocalSessionManager>,
    manager: Arc<LocalSessionManager>,
    last_used: Mutex<HashMap<SessionId, Instant>>,
    _ends_them: DropGuard,
}

impl Sessions {
    pub fn new(dispatcher: Arc<Dispatcher>, caller: Arc<str>) -> Self {
        let mut manager = LocalSessionManager::default();
        // Older clients take the empty event that carries this for a broken message.
        manager.session_config.sse_retry = None;
        // Answers are kept this long for a client that reconnects. A busy client's would add up.
        manager.session_config.completed_cache_ttl = Duration::from_secs(5);
        let (manager, ended) = (Arc::new(manager), CancellationToken::new());
        let config = StreamableHttpServerConfig::default()
            // The guard has checked both, for every path.
            .disable_allowed_hosts()
            .disable_allowed_origins()
            .with_sse_retry(None)
            .with_json_response(true)
            .with_cancellation_token(ended.clone());
        let hung_up = ended.clone();
        let server = move || Ok(Server::new(dispatcher.clone(), caller.clone(), &hung_up));
        let service = StreamableHttpService::new(server, manager.clone(), config);
        Self {
            service,
            manager,
            last_used: Mutex::default(),
            _ends_them: ended.drop_guard(),
        }
    }

    pub async fn handle(&self, request: Request<Full<Bytes>>) -> Reply {
        if let Some(id) = session_id(request.headers()) {
            self.last_used
                .locked()
                .entry(id)
                .and_modify(|used| *used = Instant::now());
        }
        let reply = self.service.handle(request).await;
        if let Some(id) = session_id(reply.headers()) {
            self.last_used.locked().insert(id, Instant::now());
            self.make_room().await;
        }
        reply
    }

    /// Many clients never end their session, so the stalest gives way. If its client comes back, it opens another.
    async fn make_room(&self) {
        let surplus = {
            let (open, mut last_used) =
                (self.manager.sessions.read().await, self.last_used.locked());
            last_used.retain(|id, _| open.contains_key(id));
            let mut ids: Vec<SessionId> = open.keys().cloned().collect();
            ids.sort_by_cached_key(|id| *last_used.entry(id.clone()).or_insert_with(Instant::now));
            ids.truncate(open.len().saturating_sub(MAX_SESSIONS));
            ids
        };
        for id in surplus {
            let _ = self.manager.close_session(&id).await;
        }
    }
}

fn session_id(headers: &HeaderMap) -> Option<SessionId> {
    Some(headers.get(HEADER_SESSION_ID)?.to_str().ok()?.into())
}
