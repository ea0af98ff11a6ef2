//! A chart on a page: it fits its container, names the point under the pointer, and has a table behind it.

use flatlab_results::chart::{Layout, PlacedPoint, Plot, Rows};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{HtmlCanvasElement, PointerEvent, ResizeObserver};

use crate::table::AsTable;

/// How near, in pixels, the pointer must come to a point.
const POINTER_RANGE: f64 = 30.0;

/// Draws `plot` under `title`.
#[component]
pub fn Chart(
    /// Says what it shows.
    #[prop(into)]
    title: Signal<String>,
    /// What to draw.
    #[prop(into)]
    plot: Signal<Plot>,
    /// In pixels, without the legend.
    #[prop(default = 240.0)]
    height: f64,
    /// What its button for saving calls, with the `data:` address of any canvas behind the marks.
    #[prop(optional)]
    save: Option<Callback<Option<String>>>,
    /// The table behind it, where the marks do not hold its figures.
    #[prop(optional, into)]
    rows: Signal<Option<Rows>>,
    /// What lies behind the marks, and fills the area within the axes.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    let (frame, plot) = (NodeRef::<Div>::new(), Memo::new(move |_| plot.get()));
    let width = width_of(frame);
    let layout = Memo::new(move |_| match width.get() {
        Some(width) => Layout::of(&plot.read(), width, height),
        None => Layout::blank([2.0 * height, height]),
    });
    let pointer = RwSignal::new(None::<[f64; 2]>);
    let follow = move |event: PointerEvent| {
        pointer.set(Some([event.offset_x(), event.offset_y()].map(f64::from)));
    };
    let nearest = Memo::new(move |_| layout.read().nearest(pointer.get()?, POINTER_RANGE));
    let ring = move || {
        let [x, y] = nearest.get()?.at;
        Some(view! { <circle cx=x cy=y r="7" fill="none" stroke="currentColor" /> })
    };
    let tip = move || {
        let PlacedPoint { at: [x, y], mark, point } = nearest.get()?;
        let place = format!("left:{x}px;top:{y}px;--along:{}", x / layout.read().size[0]);
        Some(view! { <p class="tip" style=place>{plot.read().describe(mark, point)}</p> })
    };
    let backdrop = move || {
        let canvas = frame.get()?.query_selector("canvas").ok()??;
        canvas.unchecked_into::<HtmlCanvasElement>().to_data_url().ok()
    };
    let button = save.map(|save| {
        let name = move || format!("Save as SVG: {}", title.read());
        view! { <button class="export" aria-label=name on:click=move |_| save.run(backdrop())>"SVG"</button> }
    });
    let area = move || {
        let [[left, bottom], [right, top]] = layout.read().corners;
        format!("left:{left}px;top:{top}px;width:{}px;height:{}px", right - left, bottom - top)
    };
    let rows = Signal::derive(move || rows.get().unwrap_or_else(|| plot.read().rows()));

    view! {
        <figure class="chart">
            <figcaption>{title}</figcaption>
            <div
                class="frame"
                node_ref=frame
                on:pointermove=follow
                on:pointerdown=follow
                on:mouseleave=move |_| pointer.set(None)
            >
                {children.map(|inner| view! { <div class="area" style=area>{inner()}</div> })}
                <svg
                    role="img"
                    aria-label=move || format!("{}. A table follows.", title.read())
                    viewBox=move || format!("0 0 {} {}", layout.read().size[0], layout.read().size[1])
                    font-size="12"
                    fill="currentColor"
                    stroke-linecap="round"
                    stroke-linejoin="round"
                >
                    // Apart, so that marks which move leave the text as it is.
                    <g inner_html=move || layout.read().paths() />
                    <g inner_html=move || layout.read().labels() />
                    {ring}
                </svg>
                {tip}
            </div>
            {button}
            <AsTable title rows />
        </figure>
    }
}

/// Follows an element's width, so that text keeps its size on any screen.
fn width_of(element: NodeRef<Div>) -> Memo<Option<f64>> {
    let width = RwSignal::new(None);
    Effect::new(move |_| {
        let element = element.get()?;
        let watched = element.clone();
        let measured = move || Some(f64::from(watched.client_width()).max(200.0));
        width.set(measured());
        let measure = Closure::<dyn Fn()>::new(move || {
            // Changing the height from within the observer would make it report a loop.
            let measured = measured();
            request_animation_frame(move || _ = width.try_set(measured));
        });
        let observer = ResizeObserver::new(measure.as_ref().unchecked_ref()).ok()?;
        observer.observe(&element);
        let kept = StoredValue::new_local((observer, measure));
        on_cleanup(move || kept.with_value(|it| it.0.disconnect()));
        Some(())
    });
    Memo::new(move |_| width.get())
}
