//! The button that saves the race as a result page. The worker writes it, which keeps that code out
//! of every visitor's first download.

use flatlab_results::page::TEMPLATE;
use flatlab_web::controls::Notice;
use flatlab_web::lessons::{Picture, Request, Scene, keepsake, race};
use flatlab_web::{download, link};
use leptos::prelude::*;

use super::{LESSON, Settings};
use crate::connection::Connection;

pub fn view(
    settings: RwSignal<Settings>,
    picture: Memo<Option<race::Picture>>,
    is_stale: Signal<bool>,
) -> impl IntoView {
    let (problem, connection) = (RwSignal::new(None), StoredValue::new_local(None));
    let receive = move |reply: Result<Result<Picture, String>, String>| {
        let reply = reply.flatten();
        if let Ok(Picture::Keepsake(page)) = &reply {
            download::save("race.html", "text/html", page);
        }
        problem.set(reply.err().map(|cause| format!("The page is not saved: {cause}.")));
    };
    let save = move |_| {
        let (Some(picture), settings) = (picture.get(), settings.get()) else { return };
        let link = link::fragment(LESSON.route, &settings);
        let scene = Scene::Keepsake(keepsake::Scene { race: settings.scene(), picture, link });
        let request = Request { scene, frame: 0, dial: 0.0 };
        connection.set_value(Connection::open(receive));
        let sent = connection.with_value(|it| Connection::send(it, &request, [TEMPLATE.into()]));
        sent.unwrap_or_else(|cause| receive(Err(cause)));
    };
    view! {
        <button on:click=save disabled=move || is_stale.get() || picture.read().is_none()>"Save as a result page"</button>
        <Notice text=problem />
    }
}
