//! One caller's view of the dispatcher, as an MCP server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    CustomRequest, CustomResult, ErrorCode, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::{RwLock, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::elicitation;
use crate::config::excerpt;
use crate::devices::{Code, Failure};
use crate::tools::{Answer, Approval, Call, Dispatcher, Registry};

const TOOLS_PER_PAGE: usize = 200;

pub struct Server {
    dispatcher: Arc<Dispatcher>,
    caller: Arc<str>,
    /// Ends what only waits to tell the client something.
    ended: CancellationToken,
    announcing: AtomicBool,
    /// Each call holds it for reading, so whoever takes it for writing has outwaited them.
    pub calls: Arc<RwLock<()>>,
}

/// A call's end, or the question that a stateless client must come back with an answer to.
enum Reply {
    Answer(Answer),
    Question(Uuid, String),
}

impl Server {
    pub fn new(dispatcher: Arc<Dispatcher>, caller: Arc<str>, hung_up: &CancellationToken) -> Self {
        Self {
            dispatcher,
            caller,
            ended: hung_up.child_token(),
            announcing: AtomicBool::new(false),
            calls: Arc::default(),
        }
    }

    async fn reply(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply, ErrorData> {
        let call = Call::new(
            &self.caller,
            &request.name,
            request.arguments.unwrap_or_default().into(),
        );
        if let Some(state) = request.request_state {
            let receipt = state.parse().unwrap_or_default();
            let (is_ours, agreed) = (
                self.dispatcher.has_receipt(receipt),
                elicitation::is_agreement(request.input_responses.as_ref()),
            );
            // A forged or spent one is audited as a refusal too, though the protocol wants an error for it.
            let answer = self.dispatcher.conclude(receipt, call, agreed).await;
            let spent = || {
                ErrorData::invalid_params(
                    "This requestState is used up or was never given. Make the call again.",
                    None,
                )
            };
            return is_ours.then_some(Reply::Answer(answer)).ok_or_else(spent);
        }
        let asking = elicitation::is_offered(context).then(|| (Uuid::new_v4(), call.clone()));
        let approval = asking
            .as_ref()
            .map_or(Approval::AtTheSpeaker, |(receipt, _)| {
                Approval::AtTheClient(*receipt)
            });
        let answer = self.dispatcher.call(Call { approval, ..call }).await;
        match (
            answer.map_err(|unknown| ErrorData::invalid_params(unknown.0, None))?,
            asking,
        ) {
            (
                Err(Failure {
                    code: Code::NeedsConfirmation,
                    error: question,
                    ..
                }),
                Some((receipt, call)),
            ) if self.dispatcher.has_receipt(receipt) => {
                if is_stateless(context) {
                    return Ok(Reply::Question(receipt, question));
                }
                let agreed = elicitation::ask(&context.peer, question).await;
                Ok(Reply::Answer(
                    self.dispatcher.conclude(receipt, call, agreed).await,
                ))
            }
            (answer, _) => Ok(Reply::Answer(answer)),
        }
    }

    fn list_changes(&self) -> ListChanges {
        let registries = self.dispatcher.registries();
        let known = registries.borrow().clone();
        ListChanges {
            caller: self.caller.clone(),
            known,
            registries,
            ended: self.ended.clone(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities).with_server_info(identity())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // A cursor is the name of the page's first tool, so that it outlasts most reloads.
        let cursor = request
            .and_then(|request| request.cursor)
            .filter(|cursor| !cursor.is_empty());
        let registry = self.dispatcher.registry();
        let listings = registry.standard_listings(&self.caller, cursor.as_deref());
        let listings = listings.ok_or_else(|| {
            ErrorData::invalid_params("The cursor is not valid. List from the start.", None)
        })?;
        let tools = listings
            .take(TOOLS_PER_PAGE + 1)
            .map(serde_json::from_value)
            .collect::<Result<Vec<Tool>, _>>();
        let mut tools =
            tools.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let next_cursor = if tools.len() > TOOLS_PER_PAGE {
            tools.pop().map(|next| next.name.into_owned())
        } else {
            None
        };
        // The list is this caller's alone, and a reload can change it at any time.
        let page = ListToolsResult::with_all_items(tools)
            .with_cache_scope(CacheScope::Private)
            .with_ttl_ms(0);
        Ok(ListToolsResult {
            next_cursor,
            meta: signature(&context),
            ..page
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _under_way = self.calls.try_read();
        let reply = tokio::select! {
            // The call goes first, so that one that is cancelled at once still leaves its audit record.
            biased;
            reply = self.reply(request, &context) => reply?,
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("The call was cancelled.", None)),
        };
        let answer = match reply {
            Reply::Question(receipt, question) => {
                return Ok(elicitation::require_input(receipt, question).into());
            }
            Reply::Answer(answer) => answer,
        };
        let is_error = answer.is_err();
        let value = answer.unwrap_or_else(|failure| failure.to_json());
        let mut result = CallToolResult::success(vec![ContentBlock::text(value.to_string())]);
        (result.structured_content, result.is_error, result.meta) =
            (Some(value), Some(is_error), signature(&context));
        Ok(result.into())
    }

    /// `rmcp` hands a known method with malformed parameters over as an unknown one.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => ErrorData::invalid_params(
                "tools/call takes a `name`, and `arguments` as an object.",
                None,
            ),
            known
                if known == "tools/list" || (known == "initialize" && !is_stateless(&context)) =>
            {
                ErrorData::invalid_params(format!("The parameters of {known} are malformed."), None)
            }
            other => ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("There is no method {}.", excerpt(other)),
                None,
            ),
        })
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if !self.announcing.swap(true, Ordering::Relaxed) {
            let mut changes = self.list_changes();
            tokio::spawn(async move {
                while changes.next().await && context.peer.notify_tool_list_changed().await.is_ok()
                {
                }
            });
        }
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        // `rmcp` narrows it to the capabilities above.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.list_changes();
        let announce = async {
            while changes.next().await {
                // It fails where the client did not ask for these notices.
                let _ = context.sink().notify_tool_list_changed().await;
            }
        };
        context
            .request_context()
            .ct
            .run_until_cancelled(announce)
            .await;
        Ok(())
    }
}

struct ListChanges {
    caller: Arc<str>,
    known: Arc<Registry>,
    registries: watch::Receiver<Arc<Registry>>,
    ended: CancellationToken,
}

impl ListChanges {
    /// Waits for a reload that changes this caller's list. False once the client has gone.
    async fn next(&mut self) -> bool {
        while let Some(Ok(())) = self
            .ended
            .run_until_cancelled(self.registries.changed())
            .await
        {
            let before =
                std::mem::replace(&mut self.known, self.registries.borrow_and_update().clone());
            let [before, after] = [&before, &self.known]
                .map(|registry| registry.standard_listings(&self.caller, None));
            if !before.into_iter().flatten().eq(after.into_iter().flatten()) {
                return true;
            }
        }
        false
    }
}

fn identity() -> Implementation {
    Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}

fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| !version.has_initialize())
}

/// Without a handshake, each result says who gave it.
fn signature(context: &RequestContext<RoleServer>) -> Option<MetaObject> {
    is_stateless(context).then(|| {
        let mut meta = MetaObject::default();
        meta.insert(
            "io.modelcontextprotocol/serverInfo".into(),
            json!(identity()),
        );
        meta
    })
}
