//! Drawing points by mouse, touch or keys.
//!
//! In a link, a point is five digits: its class, then its column and its row out of 100.

use flatlab_web::lessons::points::Point;
use flatlab_web::link::Binding;
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent};

const MAX_POINTS: usize = 300;
const DIGITS: usize = 5;
/// In hundredths of the picture: the gap between a stroke's points, and an arrow key's step.
const SPACING: i32 = 5;

/// `None` if `drawn` is no list of points.
pub fn points(drawn: &str) -> Option<Vec<Point>> {
    let (points, rest) = drawn.as_bytes().as_chunks::<DIGITS>();
    let point = |digits: &[u8; DIGITS]| {
        let [class, a, b, c, d] = digits.map(|it| char::from(it).to_digit(10));
        let [x, y] = [10 * a? + b?, 10 * c? + d?].map(|it| (it as f32 + 0.5) / 50.0 - 1.0);
        Some(Point { at: [x, -y], class: class.filter(|&it| it < 3)? })
    };
    (rest.is_empty() && points.len() <= MAX_POINTS).then(|| points.iter().map(point).collect())?
}

#[component]
pub fn Sketch(drawn: Binding<String>, pen: Signal<u32>, children: Children) -> impl IntoView {
    let (Binding { value, set }, area) = (drawn, NodeRef::<Div>::new());
    let cursor = RwSignal::new([50, 50]);
    let is_full = move || value.read().len() >= DIGITS * MAX_POINTS;
    let add = move |[x, y]: [i32; 2]| {
        cursor.set([x, y]);
        let point = format!("{}{x:02}{y:02}", pen.get());
        if !is_full() && !value.read().ends_with(&point) {
            set.run(value.get() + &point);
        }
    };
    let place = move |event: &MouseEvent| {
        let frame = area.get()?.get_bounding_client_rect();
        let offsets =
            [f64::from(event.client_x()) - frame.x(), f64::from(event.client_y()) - frame.y()];
        Some(offsets.map(|it| ((100.0 * it / frame.width()) as i32).clamp(0, 99)))
    };
    // A finger that drags is scrolling the page.
    let stroke = move |event: PointerEvent| {
        let at = place(&event).filter(|_| event.buttons() == 1 && event.pointer_type() != "touch");
        let is_apart =
            |at: &[i32; 2]| (0..2).any(|it| (at[it] - cursor.get()[it]).abs() >= SPACING);
        at.filter(is_apart).map(add);
    };
    let press = move |event: KeyboardEvent| {
        let [x, y] = cursor.get();
        let move_to = |to: [i32; 2]| cursor.set(to.map(|it| it.clamp(0, 99)));
        match event.key().as_str() {
            "ArrowLeft" => move_to([x - SPACING, y]),
            "ArrowRight" => move_to([x + SPACING, y]),
            "ArrowUp" => move_to([x, y - SPACING]),
            "ArrowDown" => move_to([x, y + SPACING]),
            "Enter" | " " => add([x, y]),
            _ => return,
        }
        event.prevent_default();
    };
    view! {
        <div
            class="sketch"
            node_ref=area
            role="application"
            tabindex="0"
            aria-label="Drawing area. The arrow keys move, and Enter adds a point."
            on:click=move |event| _ = place(&event).map(add)
            on:pointermove=stroke
            on:keydown=press
        >
            {children()}
            <i class="cursor" style=move || cursor.with(|[x, y]| format!("left:{x}.5%;top:{y}.5%"))></i>
        </div>
        {move || is_full().then(|| view! { <p class="notice">"A link holds "{MAX_POINTS}" points, and this one is full."</p> })}
    }
}
