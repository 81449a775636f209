//! `kind = "camera"`: one picture at a time, as a JPEG that is only ever in memory.

mod error;
mod program;
mod settings;
#[cfg(test)]
mod tests;
mod twin;
mod v4l2;

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::error::CameraError;
use self::settings::{DO, QUESTION, Source};
use super::speaker::{Request, SpeakerHandle};
use super::step::{Operand, chosen_word};
use super::{
    Code, Declaration, DeviceFuture, Driver, Emitter, Failure, Kind, Media, Step, log_simulated,
    mute,
};
use crate::config::{Store, Table};
use crate::system::{Blocking, Lock};

pub const KIND: Kind = Kind {
    name: "camera",
    settings: settings::SETTINGS,
    verbs: settings::VERBS,
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    Some(Arc::new(Camera {
        name: declaration.name.to_owned(),
        source: Source::read(declaration)?,
        hardware: Blocking::new(()),
        speaker: declaration.device_context.speaker.clone(),
        store: declaration.device_context.store.clone(),
        events: Mutex::default(),
    }))
}

struct Camera {
    name: String,
    source: Source,
    hardware: Blocking<()>,
    speaker: SpeakerHandle,
    store: Store,
    /// `None` where no daemon runs rules.
    events: Mutex<Option<Emitter>>,
}

/// The value of the verb `do`.
#[derive(Clone, Copy)]
struct TakePhoto;

impl Operand for TakePhoto {
    const EXPECTED: &'static str = "\"photo\"";

    fn convert(value: &Value) -> Option<Self> {
        chosen_word(value, &[("photo", Self)])
    }
}

/// The time for which the camera looks. Its start and its end are events, however it ends.
struct Exposure(Option<Emitter>);

impl Exposure {
    fn begin(events: Option<Emitter>) -> Self {
        if let Some(events) = &events {
            events.emit("shutter", json!({}));
        }
        Self(events)
    }
}

impl Drop for Exposure {
    fn drop(&mut self) {
        if let Some(events) = &self.0 {
            events.emit("done", json!({}));
        }
    }
}

impl Camera {
    /// Takes a JPEG, unless the speaker is muted at any moment before that is done.
    async fn take_unless_muted(&self, step: &Step<'_>) -> Result<Vec<u8>, Failure> {
        let refusal = Code::Denied.because(
            "The camera is off while the microphone is muted. \
             Only a person at the speaker can switch them back on.",
        );
        let mut view = self.speaker.view().subscribe();
        if !view.borrow().has_daemon {
            let store = self.store.clone();
            if self.blocking(move |_| Ok(mute::load(&store))).await? {
                return Err(refusal);
            }
        }

        let muted = async { view.wait_for(|view| view.is_muted).await.is_ok() };
        tokio::select! {
            biased;
            _ = muted => Err(refusal),
            taken = self.take(step) => taken,
        }
    }

    async fn take(&self, step: &Step<'_>) -> Result<Vec<u8>, Failure> {
        self.open().await?;
        step.effect.begin()?;
        let _exposure = Exposure::begin(self.events.locked().clone());

        let taken = match self.source.clone() {
            Source::V4l2(camera) => {
                // Dropping this future closes the channel, which stops the camera.
                let (wanted, _wanting) = oneshot::channel::<()>();
                let take = move |_: &Source| Ok(camera.take(|| !wanted.is_closed()));
                self.blocking(take).await?
            }
            Source::Program(program) => {
                let starter = program.clone();
                let process = self.blocking(move |_| starter.start()).await?;
                program.output(process).await
            }
            Source::Twin(twin) => {
                log_simulated(&self.name, format_args!("took a picture"));
                self.blocking(move |_| Ok(twin.take())).await?
            }
        };
        let jpeg = taken.and_then(error::checked);
        jpeg.map_err(|error| error.failure(&self.name))
    }

    /// Asks the cloud's vision service.
    async fn ask(&self, question: String, jpeg: Vec<u8>) -> Result<Value, Failure> {
        let jpeg = jpeg.into();
        let request = Request::AskAboutPicture { question, jpeg };

        self.speaker.request(request).await.map_err(|mut failure| {
            // With this code, `status` would say that the camera is missing.
            if failure.code == Code::Offline {
                failure.code = Code::Failed;
            }
            failure
        })
    }

    async fn blocking<R: Send + 'static>(
        &self,
        job: impl FnOnce(&Source) -> Result<R, CameraError> + Send + 'static,
    ) -> Result<R, Failure> {
        let source = self.source.clone();
        match self.hardware.run(move |()| job(&source)).await {
            Ok(result) => result.map_err(|error| error.failure(&self.name)),
            Err(error) => Err(Failure::blocked(&self.name, error)),
        }
    }
}

impl Driver for Camera {
    fn check(&self, step: Table<'_>) {
        step.require_field(DO);
        TakePhoto::check(step, DO);
        String::check(step, QUESTION);
    }

    fn run<'a>(&'a self, step: Step<'a>) -> DeviceFuture<'a, Value> {
        Box::pin(async move {
            let Some(TakePhoto) = step.get(DO)? else {
                return Ok(json!({}));
            };
            let question: Option<String> = step.get(QUESTION)?;
            let jpeg = self.take_unless_muted(&step).await?;

            match question.filter(|_| step.is_for_cloud) {
                Some(question) => self.ask(question, jpeg).await,
                None => Ok(json!({ "photo": Media::new("image/jpeg", &jpeg).into_value() })),
            }
        })
    }

    /// Only looks for the camera. It does not switch it on.
    fn open(&self) -> DeviceFuture<'_, ()> {
        Box::pin(self.blocking(|source| match source {
            Source::V4l2(camera) => camera.find().map(drop),
            Source::Program(program) => program.find(),
            Source::Twin(_) => Ok(()),
        }))
    }

    fn advice(&self) -> &'static str {
        "Plug the camera in and correct `path`, or install the program and correct `program`."
    }

    fn events(&self) -> &'static [&'static str] {
        &["shutter", "done"]
    }

    fn watch(&self, events: Emitter) -> BoxFuture<'_, ()> {
        *self.events.locked() = Some(events);
        Box::pin(async {})
    }
}
