//! What `speakerd init` asks about JoyInside.

use super::settings::{ACCESS_KEY, APP_ID, BOT_ID, SECRET_KEY, VENDOR_ID};
use crate::backend::setup::{Echo, Prompt, PromptError, SetupValues};

/// Asks for the keys, and for the bot or what to register it as.
pub fn ask(prompt: &mut dyn Prompt) -> Result<SetupValues, PromptError> {
    let mut values = SetupValues::default();
    values.set_secret(
        ACCESS_KEY,
        prompt.required("The access key:", Echo::Hidden)?,
    );
    values.set_secret(
        SECRET_KEY,
        prompt.required("The secret key:", Echo::Hidden)?,
    );

    let question = "The bot id, or nothing to register this device:";
    if let Some(bot_id) = prompt.optional(question, Echo::Shown)? {
        values.set(BOT_ID, bot_id);
    } else {
        values.set(VENDOR_ID, prompt.required("The vendor id:", Echo::Shown)?);
        values.set(APP_ID, prompt.required("The app id:", Echo::Shown)?);
    }
    Ok(values)
}
