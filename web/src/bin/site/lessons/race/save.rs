//! The button that saves the race as a result page. The worker writes it, which keeps that code out
//! of every visitor's first download.

use flatlab_results::page::TEMPLATE;
use flatlab_web::controls::{Notice, button};
use flatlab_web::download;
use flatlab_web::lessons::{Picture, Request, Scene, race, result_page};
use leptos::prelude::*;

use crate::connection::Connection;

/// `settings` gives the race's scene, and the link that starts it again.
pub fn view(
    settings: impl Fn() -> (race::Scene, Option<String>) + Send + Sync + 'static,
    picture: Memo<Option<race::Picture>>,
) -> impl IntoView {
    let (problem, connection) = (RwSignal::new(None), StoredValue::new_local(None));
    let receive = move |reply: Result<Result<Picture, String>, String>| {
        let reply = reply.flatten();
        if let Ok(Picture::ResultPage(page)) = &reply {
            download::save("race.html", "text/html", page);
        }
        problem.set(reply.err().map(|cause| format!("The page is not saved: {cause}.")));
    };
    let save = move |()| {
        let (Some(picture), (race, link)) = (picture.get(), settings()) else { return };
        let scene = Scene::ResultPage(result_page::Scene { race, picture, link });
        let request = Request::of(scene, 0.0);
        connection.set_value(Connection::open(receive));
        let sent = connection.with_value(|it| Connection::send(it, &request, [TEMPLATE.into()]));
        sent.unwrap_or_else(|cause| receive(Err(cause)));
    };
    view! {
        {button("Save as a result page", Signal::derive(move || picture.read().is_none()), Callback::new(save))}
        <Notice text=problem />
    }
}
