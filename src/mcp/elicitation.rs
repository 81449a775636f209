//! Asks a client's user to confirm a dangerous call. Anything but a plain yes is a no.

use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult, InputResponses,
};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use uuid::Uuid;

use crate::tools::CONFIRM_WITHIN;

/// The name of the request, and of the form's one field.
const CONFIRM: &str = "confirm";

/// Whether the client can show its user a form.
pub fn is_offered(context: &RequestContext<RoleServer>) -> bool {
    context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation)
        .is_some_and(|modes| modes.supports_form())
}

/// Asks through a client that has a session. Returns whether its user agreed.
pub async fn ask(client: &Peer<RoleServer>, question: String) -> bool {
    client
        .create_elicitation_with_timeout(form(question), Some(CONFIRM_WITHIN))
        .await
        .is_ok_and(is_yes)
}

/// The result that has a stateless client ask, and then repeat its call with the receipt.
pub fn require_input(receipt: Uuid, question: String) -> InputRequiredResult {
    let request = InputRequest::Elicitation(ElicitRequest::new(form(question)));
    InputRequiredResult::new(
        Some([(CONFIRM.to_owned(), request)].into()),
        Some(receipt.to_string()),
    )
}

/// Whether the responses in a stateless client's repeated call say yes.
pub fn is_agreement(responses: Option<&InputResponses>) -> bool {
    responses
        .and_then(|responses| ElicitResult::deserialize(responses.get(CONFIRM)?).ok())
        .is_some_and(is_yes)
}

/// The form to show.
///
/// It has a field to tick, so that a client that accepts every form unseen confirms nothing.
fn form(question: String) -> ElicitRequestParams {
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with(CONFIRM, |field| field.title("Confirm"))
        .build_unchecked();
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question,
        requested_schema,
    }
}

fn is_yes(result: ElicitResult) -> bool {
    result.action == ElicitationAction::Accept
        && result
            .content
            .is_some_and(|content| content[CONFIRM] == true)
}
