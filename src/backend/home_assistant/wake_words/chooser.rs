//! Lets Home Assistant choose the wake words, and remembers its choice.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde_json::json;
use tokio::time::Instant;

use super::download::{DownloadError, download};
use super::models::{DownloadedWord, ModelStore};
use crate::audio::WakeWords;
use crate::backend::home_assistant::api::{WakeWord, WakeWordList, WakeWordOffer};
use crate::backend::home_assistant::stored::{Storage, WakeWordChoice};
use crate::backend::interface::Context;
use crate::backend::tool_host::ToolHost;
use crate::devices::Code;
use crate::devices::speaker::done;
use crate::system::net::Dialer;
use crate::system::until;
use crate::tools::{Admission, BuiltIn};

/// Each word costs processor time and memory. Home Assistant's own page chooses two at most.
const MAX_DOWNLOADED_WORDS: usize = 4;
const MAX_OFFERS: usize = 100;
/// For an offer's id, phrase and languages together, so that the list fits a frame.
const MAX_OFFER_BYTES: usize = 256;
/// Home Assistant asks for the list right after a choice, and waits 5 s for it.
const LIST_TIMEOUT: Duration = Duration::from_secs(4);

pub struct WakeWordChooser {
    words: WakeWords,
    tools: ToolHost,
    dialer: Dialer,
    storage: Storage,
    models: ModelStore,
    /// The ids of the configured words that start a conversation.
    configured: Vec<String>,
    /// The hash of each word that was downloaded, by its id. All of them are active.
    downloaded: BTreeMap<String, String>,
    offers: Vec<WakeWordOffer>,
    pending: Option<PendingChoice>,
}

/// A choice that waits for its models. The earlier words work meanwhile, and if it fails.
struct PendingChoice {
    ids: Vec<String>,
    admission: Admission,
    downloads: BoxFuture<'static, Result<Vec<DownloadedWord>, DownloadError>>,
    /// Set while a request for the list waits for the outcome.
    list_deadline: Option<Instant>,
}

impl WakeWordChooser {
    /// Loads the downloaded words, and applies the stored choice.
    pub async fn open(context: &Context, storage: Storage) -> Self {
        let words = context.profile.wake_words.clone();
        let mut chooser = Self {
            configured: words.list().into_iter().map(|word| word.id).collect(),
            words,
            tools: context.tools.clone(),
            dialer: context.dialer.clone(),
            storage,
            models: ModelStore::new(context.store.clone()),
            downloaded: BTreeMap::new(),
            offers: Vec::new(),
            pending: None,
        };

        if chooser.listens_for_words() {
            chooser.restore().await;
        }
        chooser
    }

    /// Notes which words can be downloaded, and renews a chosen one whose model has changed.
    pub fn take_offers(&mut self, offers: Vec<WakeWordOffer>) {
        self.offers.clear();
        for offer in offers {
            let is_new = self.offers.iter().all(|known| known.id != offer.id);
            if is_new && self.offers.len() < MAX_OFFERS && self.can_use(&offer) {
                self.offers.push(offer);
            }
        }

        let active = self.list().active_ids;
        if self.pending.is_none() && !self.missing(&active).is_empty() {
            self.choose(active);
        }
    }

    /// Whether the list should be given now, rather than after a download.
    pub fn is_ready_to_list(&self) -> bool {
        let pending = self.pending.as_ref();
        pending.is_none_or(|pending| pending.list_deadline.is_none())
    }

    pub fn list(&self) -> WakeWordList {
        let mut list = WakeWordList::default();
        for word in self.words.list() {
            if word.is_active {
                list.active_ids.push(word.id.clone());
            }
            list.available.push(WakeWord {
                id: word.id,
                phrase: word.phrase,
                languages: word.languages,
            });
        }

        let is_absent = |offer: &&WakeWordOffer| !self.downloaded.contains_key(&offer.id);
        for offer in self.offers.iter().filter(is_absent) {
            list.available.push(WakeWord {
                id: offer.id.clone(),
                phrase: offer.phrase.clone(),
                languages: offer.languages.clone(),
            });
        }

        let most = self.configured.len() + MAX_DOWNLOADED_WORDS;
        list.max_active = list.available.len().min(most) as u32;
        list
    }

    /// Makes these the active words, once their models are here. It replaces a choice that waits.
    pub fn choose(&mut self, ids: Vec<String>) {
        let arguments = json!({ "ids": ids });
        let Some(admission) = self.tools.admit(BuiltIn::ChooseWakeWords, &arguments) else {
            return;
        };
        self.pending = None;

        let missing = self.missing(&ids);
        if self.count_downloads(&ids) > MAX_DOWNLOADED_WORDS {
            let limit = format!("At most {MAX_DOWNLOADED_WORDS} words can be downloaded.");
            admission.close(Err(Code::InvalidArguments.because(limit)));
        } else if missing.is_empty() {
            self.apply(&ids, Vec::new());
            admission.close(Ok(done()));
        } else {
            self.pending = Some(PendingChoice {
                ids,
                admission,
                downloads: download_all(self.dialer.clone(), missing).boxed(),
                list_deadline: Some(Instant::now() + LIST_TIMEOUT),
            });
        }
    }

    /// Waits for a choice to move on, and gives the reason if it failed. It may be dropped.
    pub async fn work(&mut self) -> Option<String> {
        let Some(pending) = &mut self.pending else {
            return std::future::pending().await;
        };
        let outcome = tokio::select! {
            outcome = &mut pending.downloads => outcome,
            () = until(pending.list_deadline) => {
                pending.list_deadline = None;
                return None;
            }
        };

        let PendingChoice { ids, admission, .. } = self.pending.take()?;
        match outcome {
            Ok(new) => {
                self.apply(&ids, new);
                admission.close(Ok(done()));
                None
            }
            Err(error) => {
                admission.close(Err(Code::Failed.because(error.to_string())));
                Some(error.to_string())
            }
        }
    }

    /// The phrase of the word that began the present turn, if one did.
    pub fn take_heard(&self) -> Option<String> {
        Some(self.words.take_heard()?.phrase)
    }

    /// Without a configured word the microphone is closed between turns, and must stay so.
    fn listens_for_words(&self) -> bool {
        !self.configured.is_empty()
    }

    /// The stored choice is ignored if the words have changed since. It might leave none on.
    async fn restore(&mut self) {
        for word in self.models.load().await {
            if !self.is_configured(&word.id) {
                self.words.add(&word.id, word.model);
                self.downloaded.insert(word.id, word.hash);
            }
        }

        let is_here = |id| self.configured.contains(id) || self.downloaded.contains_key(id);
        if let Some(choice) = &self.storage.get().wake_words
            && choice.offered == self.configured
            && choice.active.iter().all(is_here)
        {
            self.words.set_active(&choice.active);
        }
    }

    fn apply(&mut self, ids: &[String], new: Vec<DownloadedWord>) {
        // `doctor` runs with no words, and must not forget the choice.
        if !self.listens_for_words() {
            return;
        }
        self.replace_downloaded(ids, new);
        self.words.set_active(ids);

        let choice = WakeWordChoice {
            offered: self.configured.clone(),
            active: self.list().active_ids,
        };
        self.storage
            .update(|stored| stored.wake_words = Some(choice));
    }

    /// Adds the new words, and drops the downloaded ones that are no longer chosen.
    fn replace_downloaded(&mut self, ids: &[String], new: Vec<DownloadedWord>) {
        let before = self.downloaded.clone();
        for (id, _) in self.downloaded.extract_if(.., |id, _| !ids.contains(id)) {
            self.words.remove(&id);
        }

        let mut files = Vec::new();
        for word in new {
            self.words.add(&word.id, word.model);
            self.downloaded.insert(word.id.clone(), word.hash);
            files.push((word.id, word.files));
        }

        if self.downloaded != before {
            let kept = self.downloaded.keys().cloned().collect();
            self.models.update(files, kept);
        }
    }

    fn can_use(&self, offer: &WakeWordOffer) -> bool {
        let bytes = offer.id.len() + offer.phrase.len() + offer.languages.join("  ").len();
        let is_fit = offer.engine == "micro" && bytes <= MAX_OFFER_BYTES;
        is_fit && self.listens_for_words() && !self.is_configured(&offer.id)
    }

    /// Whether the configuration has a word with this id, whatever that does.
    fn is_configured(&self, id: &str) -> bool {
        let exists = self.words.all().iter().any(|word| word.id == id);
        exists && !self.downloaded.contains_key(id)
    }

    /// The offers among these words whose model is not here, or has changed.
    fn missing(&self, ids: &[String]) -> Vec<WakeWordOffer> {
        let is_here = |offer: &WakeWordOffer| {
            let hash = self.downloaded.get(&offer.id);
            hash.is_some_and(|hash| hash.eq_ignore_ascii_case(&offer.hash))
        };

        let chosen = self.offers.iter().filter(|offer| ids.contains(&offer.id));
        chosen.filter(|offer| !is_here(offer)).cloned().collect()
    }

    /// How many of the available words that are not configured these ids name.
    fn count_downloads(&self, ids: &[String]) -> usize {
        let is_counted = |id: &String| ids.contains(id) && !self.configured.contains(id);
        let available = self.list().available;
        available.iter().filter(|word| is_counted(&word.id)).count()
    }
}

async fn download_all(
    dialer: Dialer,
    offers: Vec<WakeWordOffer>,
) -> Result<Vec<DownloadedWord>, DownloadError> {
    try_join_all(offers.iter().map(|offer| download(&dialer, offer))).await
}
