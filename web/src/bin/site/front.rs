//! The front page.

use leptos::prelude::*;

use crate::lesson::Lesson;
use crate::lessons::{LESSONS, flips};

pub fn page() -> impl IntoView {
    let card = |lesson: &Lesson| {
        view! {
            <li>
                <a class="card" href=format!("#/{}", lesson.route)>
                    <span class="soft">{lesson.name}</span>
                    <b>{lesson.question}</b>
                </a>
            </li>
        }
    };
    view! {
        <div class="hero">
            <div>
                <h1>"Do steady predictions make a better network?"</h1>
                <p>
                    "A paper says so. It shakes a network’s outputs, counts the predictions that flip, and \
                     builds a training method from that, called FSFP. These lessons take the idea apart \
                     and put it to the test."
                </p>
                <p>
                    "The networks train on your own device, with the code that runs flatlab’s full \
                     studies. Nothing is sent anywhere, and no method is set up to win."
                </p>
            </div>
            {flips::teaser()}
        </div>
        <ol class="grid cards">{LESSONS.iter().map(card).collect_view()}</ol>
        <p class="soft">
            "The paper is “Prediction Stability as a Function-Space Proxy for Flat Minima”, by anonymous \
             authors. The steps lesson follows “On the generalization of learning algorithms that do not \
             converge”, by Chandramoorthy, Loukas, Gatmiry and Jegelka. The images are from Zalando’s Fashion-MNIST, under the "
            <a href="fashion/LICENSE">"MIT licence"</a>"."
        </p>
    }
}
