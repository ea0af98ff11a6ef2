//! A surface that the visitor turns, with a point that they drag: by mouse, touch or keys.

use flatlab_web::controls::may_be_scrolling;
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{Element, KeyboardEvent, PointerEvent};

use super::relief::{Relief, SIZE};
use super::settings::Settings;

/// An arrow key's step: in hundredths of the surface, and with Shift in degrees.
const STRIDE: i32 = 5;
const KEY_TURN: f64 = 10.0;
/// A drag across the whole picture turns it by this many degrees.
const DRAG_TURN: f64 = 180.0;

/// What a drag began on.
#[derive(Clone, Copy)]
enum Grip {
    Point,
    /// With the pointer's place on the screen and across the drawing, and the settings, at that time.
    Surface([i32; 2], f32, Settings),
}

/// `surface` has the losses, and the one that is drawn tallest. `shown` is what is drawn, and `set` is
/// given the visitor's changes to that.
pub fn view(
    method: String,
    surface: Memo<Option<(Vec<f32>, f32)>>,
    shown: Memo<Settings>,
    set: Callback<Settings>,
) -> impl IntoView {
    let (area, grip) = (NodeRef::<Div>::new(), StoredValue::new(None));
    let turn = Memo::new(move |_| shown.read().turn as f32);
    let paths = move || {
        let (losses, top) = surface.get()?;
        Some(Relief { losses: &losses, top, turn: turn.get() }.paths())
    };
    let handle = move || {
        let (losses, top) = surface.get()?;
        let [x, y] = Relief { losses: &losses, top, turn: turn.get() }.drawn(shown.read().place());
        Some(format!("left:{:.1}%;top:{:.1}%", 100.0 * x / SIZE[0], 100.0 * y / SIZE[1]))
    };
    let in_drawing = move |event: &PointerEvent| {
        let frame = area.get()?.get_bounding_client_rect();
        let offsets =
            [f64::from(event.client_x()) - frame.x(), f64::from(event.client_y()) - frame.y()];
        Some(offsets.map(|it| (it / frame.width()) as f32 * SIZE[0]))
    };
    let take_hold = move |event: PointerEvent| {
        let target = event_target::<Element>(&event);
        _ = target.set_pointer_capture(event.pointer_id());
        let start = [event.screen_x(), event.screen_y()];
        let surface = Grip::Surface(start, in_drawing(&event)?[0], shown.get());
        grip.set_value(Some(if target.class_name() == "handle" { Grip::Point } else { surface }));
        Some(())
    };
    let drag = move |event: PointerEvent| {
        let (grip, at) = (grip.get_value()?, in_drawing(&event)?);
        let mut settings = shown.get();
        match grip {
            Grip::Point => {
                let (losses, top) = surface.get()?;
                let relief = Relief { losses: &losses, top, turn: turn.get() };
                settings.move_to(relief.place_at(at, settings.place()));
            }
            Grip::Surface(start, ..) if may_be_scrolling(start, &event) => return None,
            Grip::Surface(_, from, began) => {
                settings = began;
                settings.turn_by(DRAG_TURN * f64::from((at[0] - from) / SIZE[0]) % 360.0);
            }
        }
        set.run(settings);
        Some(())
    };
    let press = move |event: KeyboardEvent| {
        let steps = match event.key().as_str() {
            _ if event.ctrl_key() || event.meta_key() || event.alt_key() => return,
            "ArrowLeft" => [-1, 0],
            "ArrowRight" => [1, 0],
            "ArrowUp" => [0, 1],
            "ArrowDown" => [0, -1],
            _ => return,
        };
        event.prevent_default();
        let mut settings = shown.get();
        if event.shift_key() {
            settings.turn_by(KEY_TURN * f64::from(steps[0]));
        } else {
            let from = settings.place().map(|it| (100.0 * it).round() as u32);
            settings.move_to([0, 1].map(|it| from[it].saturating_add_signed(STRIDE * steps[it])));
        }
        set.run(settings);
    };
    view! {
        <div
            class="relief"
            node_ref=area
            role="application"
            tabindex="0"
            aria-label=method + "’s loss surface. The arrow keys move the point, and with Shift they turn the surface."
            on:pointerdown=move |event| _ = take_hold(event)
            on:pointermove=move |event| _ = drag(event)
            on:pointerup=move |_| grip.set_value(None)
            on:pointercancel=move |_| grip.set_value(None)
            on:keydown=press
        >
            <svg viewBox=format!("0 0 {} {}", SIZE[0], SIZE[1]) aria-hidden="true">
                <g inner_html=move || paths().unwrap_or_default() />
            </svg>
            <i class="handle" style=move || handle().unwrap_or("display:none".into())></i>
        </div>
    }
}
