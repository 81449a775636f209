//! Decides whose token a request shows, and takes everything back when that token is revoked.

use std::sync::Arc;

use futures_util::future::join_all;

use super::client::{Client, fingerprint};
use super::limiter::ConnectionLimiter;
use super::oauth::OAuth;
use super::refusal::{CheckError, Refusal};
use super::sessions::SessionStore;
use super::tokens::{TokenTable, Tokens};
use crate::tools::Dispatcher;

/// The tokens, and the connections and sessions that depend on them.
pub struct Access {
    dispatcher: Arc<Dispatcher>,
    tokens: Tokens,
    pub limiter: ConnectionLimiter,
    pub sessions: SessionStore,
}

impl Access {
    pub fn new(dispatcher: Arc<Dispatcher>) -> Self {
        Self {
            tokens: Tokens::new(dispatcher.clone()),
            limiter: ConnectionLimiter::default(),
            sessions: SessionStore::new(dispatcher.clone()),
            dispatcher,
        }
    }

    /// The client that a bearer token proves. A caller's fixed token goes before OAuth.
    pub async fn identify(&self, token: &str, oauth: Option<&OAuth>) -> Result<Client, Refusal> {
        let fingerprint = fingerprint(token);
        let table = self.current_tokens().await?;
        if let Some(caller) = table.owner_of(&fingerprint) {
            return Ok(Client {
                caller: caller.to_owned(),
                fingerprint,
                oauth: None,
            });
        }
        self.identify_by_oauth(token, oauth).await
    }

    async fn identify_by_oauth(
        &self,
        token: &str,
        oauth: Option<&OAuth>,
    ) -> Result<Client, Refusal> {
        let oauth = oauth.ok_or(Refusal::InvalidToken)?;
        let grant = oauth.check(token).await.map_err(CheckError::from)?;
        let grant = grant.ok_or(Refusal::InvalidToken)?;

        let scopes: Vec<&str> = grant.scopes.split(' ').collect();
        let registry = self.dispatcher.registry();
        let caller = registry.caller_with_scope(&scopes);
        Ok(Client {
            caller: caller.ok_or(Refusal::InsufficientScope)?.to_owned(),
            fingerprint: fingerprint(token),
            oauth: Some(grant.token),
        })
    }

    /// Ends the responses and sessions of callers that a reload has removed.
    pub fn revoke_removed_callers(&self) {
        let registry = self.dispatcher.registry();
        let exists = |caller: &str| registry.callers.contains_key(caller);
        self.limiter.revoke(|client| !exists(&client.caller));
        self.sessions.retain(|owner| exists(&owner.caller));
    }

    /// Ends the responses and sessions of fixed tokens that have changed or are gone.
    pub async fn recheck_fixed_tokens(&self) {
        if self.limiter.count() > 0 || !self.sessions.is_empty() {
            // The next request reports a disk that is stuck.
            let _ = self.current_tokens().await;
        }
    }

    /// Reads the fixed tokens, and revokes those that are no longer among them.
    ///
    /// Every request comes through here, so a new token never finds the old one's leftovers.
    async fn current_tokens(&self) -> Result<Arc<TokenTable>, CheckError> {
        let table = self.tokens.current().await?;
        self.limiter.revoke(|client| {
            client.oauth.is_none() && !table.still_holds(&client.caller, &client.fingerprint)
        });
        self.sessions.retain(|owner| {
            let token = owner.fixed_token.as_ref();
            token.is_none_or(|token| table.still_holds(&owner.caller, token))
        });
        Ok(table)
    }

    /// Asks the authorization server again about each token that has a response under way.
    pub async fn recheck_oauth_tokens(&self, oauth: Option<&OAuth>) {
        if oauth.is_none() {
            self.sessions.retain(|owner| owner.fixed_token.is_some());
        }
        let clients = self.limiter.active_clients();
        join_all(clients.iter().map(|client| self.recheck(client, oauth))).await;
    }

    async fn recheck(&self, client: &Client, oauth: Option<&OAuth>) {
        let Some(token) = &client.oauth else {
            return;
        };
        if token.has_expired() {
            // Its sessions stay, for the client to go on with under a refreshed token.
            return self.limiter.revoke(|other| other == client);
        }

        match self.identify_by_oauth(&token.text, oauth).await {
            Ok(now) if now.caller == client.caller => {}
            // A short outage of that server should not cancel calls that it has allowed.
            Err(Refusal::Unchecked(_)) => {}
            _ => {
                if !token.has_expired() {
                    self.sessions.of(client).close_those_of(client).await;
                }
                self.limiter.revoke(|other| other == client);
            }
        }
    }
}
