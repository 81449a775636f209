//! What an error from the bus means for a step.

use zbus::DBusError;

use crate::config::excerpt;
use crate::devices::{Code, Failure};

/// An error that a service or the bus sent as its reply.
struct ErrorReply {
    name: String,
    detail: String,
}

impl ErrorReply {
    /// zbus has one form for the standard errors, and another for the rest.
    fn of(error: &zbus::Error) -> Option<Self> {
        let (name, detail) = match error {
            zbus::Error::MethodError(name, detail, _) => (name.to_string(), detail.as_deref()),
            zbus::Error::FDO(error) => (error.name().to_string(), DBusError::description(&**error)),
            _ => return None,
        };

        let detail = excerpt(detail.unwrap_or_default());
        Some(Self { name, detail })
    }

    /// The last part of a standard error's name. It is empty for other errors.
    fn standard_name(&self) -> &str {
        let name = self.name.strip_prefix("org.freedesktop.DBus.Error.");
        name.unwrap_or_default()
    }
}

pub fn to_failure(device: &str, service: &str, error: &zbus::Error) -> Failure {
    let offline = |cause: &str| Code::Offline.because(format!("{device} is offline: {cause}"));

    let Some(reply) = ErrorReply::of(error) else {
        return match error {
            zbus::Error::InputOutput(error) => offline(&format!("its bus went away: {error}.")),
            other => Code::Failed.because(format!("{device} failed: {other}.")),
        };
    };

    let ErrorReply { name, detail } = &reply;
    match reply.standard_name() {
        "ServiceUnknown" | "NameHasNoOwner" => offline(&format!("{service} is not on the bus.")),
        "UnknownObject" => offline(detail),
        _ => Code::Failed.because(format!("{device} answered {name}: {detail}")),
    }
}

/// Whether an error proves that the service did nothing.
pub fn proves_nothing_was_done(error: &zbus::Error) -> bool {
    const REFUSALS: &[&str] = &[
        "ServiceUnknown",
        "NameHasNoOwner",
        "UnknownObject",
        "AccessDenied",
        "InteractiveAuthorizationRequired",
        "UnknownMethod",
        "UnknownInterface",
        "UnknownProperty",
        "PropertyReadOnly",
    ];

    match ErrorReply::of(error) {
        Some(reply) => REFUSALS.contains(&reply.standard_name()),
        None => matches!(
            error,
            zbus::Error::InvalidObjectPath | zbus::Error::InvalidName(_)
        ),
    }
}

/// Whether an error comes from the service or from its policy, which shows that it is there.
pub fn proves_service_is_there(error: &zbus::Error) -> bool {
    ErrorReply::of(error).is_some_and(|reply| {
        reply.name.contains(".Unknown") || reply.name.ends_with(".AccessDenied")
    })
}
