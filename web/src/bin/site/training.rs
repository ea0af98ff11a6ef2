//! Keeps a lesson supplied with pictures from the worker.
//!
//! One request is under way at a time, and it is always for the latest settings, so a slow device
//! skips pictures rather than falling behind.

use flatlab_web::lessons::{Picture, Request, Scene};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::connection::{Connection, Reply, stopped};
use crate::player::{Player, autoplay};

/// One lesson's training.
#[derive(Clone, Copy)]
pub struct Training {
    wanted: Memo<Option<Request>>,
    answered: RwSignal<Option<Request>>,
    /// The frame that is wanted, and the scene that it belongs to.
    position: RwSignal<Option<(Scene, u32)>>,
    picture: RwSignal<Option<Picture>>,
    /// Why there is no new picture.
    pub problem: RwSignal<Option<String>>,
}

impl Training {
    /// Follows `first`, the request for a scene's first frame. The worker is not loaded until there is
    /// one. `files` gives what `start-worker.js` should read for it.
    pub fn of(
        first: impl Fn() -> Option<Request> + Send + Sync + 'static,
        files: impl Fn() -> Vec<JsValue> + 'static,
    ) -> Self {
        let position = RwSignal::new(None::<(Scene, u32)>);
        let wanted = Memo::new(move |_| {
            let first = first()?;
            let frame = position.get().filter(|it| it.0 == first.scene).map_or(0, |it| it.1);
            Some(Request { frame, ..first })
        });
        let training = Self {
            wanted,
            position,
            answered: RwSignal::new(None),
            picture: RwSignal::new(None),
            problem: RwSignal::new(None),
        };
        let (sent, connection) = (RwSignal::new(None), StoredValue::new_local(None));
        let has_failed = StoredValue::new(false);
        let receive = move |reply: Result<Reply, String>| {
            has_failed.set_value(reply.is_err());
            if let Some(request) = sent.try_update(Option::take).flatten() {
                training.receive(request, reply.map_err(stopped).flatten());
            }
        };
        Effect::new(move |_| {
            let request = wanted.get().filter(|_| training.is_busy() && sent.read().is_none())?;
            if request.frame == 0 && position.read_untracked().is_some() {
                position.set(None);
            }
            if has_failed.get_value() || connection.read_value().is_none() {
                connection.set_value(Connection::open(receive));
            }
            sent.set(Some(request.clone()));
            let posted =
                connection.with_value(|it| Connection::send(it, &request, untrack(&files)));
            posted.map_err(|cause| receive(Err(cause))).ok()
        });
        training
    }

    fn receive(self, request: Request, reply: Reply) {
        let wanted = self.wanted.get_untracked();
        if wanted.is_none_or(|it| it.scene != request.scene || it.frame < request.frame) {
            // The worker has moved on from whatever it answered before.
            return self.answered.set(None);
        }
        self.problem.set(reply.as_ref().err().cloned());
        if reply.is_ok() || request.frame == 0 {
            self.picture.set(reply.ok());
        }
        self.answered.set(Some(request));
    }

    /// The latest picture, once `pick` has found it to be of the lesson's kind.
    pub fn picture<P: Clone + PartialEq + Send + Sync + 'static>(
        self,
        pick: fn(&Picture) -> Option<&P>,
    ) -> Memo<Option<P>> {
        Memo::new(move |_| {
            let is_wanted = self.wanted.read().is_some();
            self.picture.read().as_ref().filter(|_| is_wanted).and_then(pick).cloned()
        })
    }

    /// Whether the picture is behind the settings.
    pub fn is_busy(self) -> bool {
        self.wanted.with(|it| it.is_some() && *it != *self.answered.read())
    }

    /// Whether training has ended, well or badly.
    pub fn is_over(self) -> bool {
        let has_ended = self.problem.read().is_some()
            || self.picture.read().as_ref().is_some_and(Picture::is_last);
        has_ended && self.wanted.read().is_some() && !self.is_busy()
    }

    pub fn advance(self) {
        self.position.set(self.wanted.get_untracked().map(|it| (it.scene, it.frame + 1)));
    }

    pub fn reset(self) {
        self.position.set(None);
        self.answered.set(None);
    }

    /// The usual buttons, for training that runs as fast as it can be watched.
    pub fn player(self) -> impl IntoView {
        view! {
            <Player
                playing=autoplay()
                pace=40
                is_busy=Signal::derive(move || self.is_busy())
                is_over=Signal::derive(move || self.is_over())
                step=move || self.advance()
                reset=move || self.reset()
            />
        }
    }
}

/// The `pick` for [`Training::picture`].
macro_rules! kind {
    ($kind:ident) => {
        |picture| match picture {
            flatlab_web::lessons::Picture::$kind(it) => Some(it),
            _ => None,
        }
    };
}
pub(crate) use kind;
