//! Charts: SVG that fits its container, names the point under the pointer, and has a table behind it.

mod axis;
mod export;
mod layout;
mod plot;

pub use axis::Axis;
use layout::{Label, Layout, Path, Spot, circle};
use leptos::html::Div;
use leptos::prelude::*;
pub use plot::{Kind, Mark, Plot};
use wasm_bindgen::prelude::*;
use web_sys::{HtmlCanvasElement, PointerEvent, ResizeObserver};

use crate::table::{AsTable, Rows};

/// How near, in pixels, the pointer must come to a point.
const REACH: f64 = 30.0;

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
    /// Whether it offers itself as a file.
    #[prop(optional)]
    exports: bool,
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
        None => Layout { size: [2.0 * height, height], ..Layout::default() },
    });
    let pointer = RwSignal::new(None::<[f64; 2]>);
    let follow = move |event: PointerEvent| {
        pointer.set(Some([event.offset_x(), event.offset_y()].map(f64::from)));
    };
    let tip = move || {
        let [x, y] = pointer.get()?;
        let distance = |spot: &Spot| (spot.at[0] - x).hypot(spot.at[1] - y);
        let (layout, plot) = (layout.read(), plot.read());
        let near = layout.spots.iter().filter(|it| distance(it) < REACH);
        let spot = near.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let text = plot.describe(spot.mark, spot.point);
        let [x, y] = spot.at;
        let place = format!("left:{x}px;top:{y}px;--along:{}", x / layout.size[0]);
        Some((circle(spot.at, 7.0), place, text))
    };
    let tip = Memo::new(move |_| tip());
    let backdrop = move || {
        let canvas = frame.get()?.query_selector("canvas").ok()??;
        canvas.unchecked_into::<HtmlCanvasElement>().to_data_url().ok()
    };
    let save = move |_| export::save(&title.read(), &plot.read(), height, backdrop());
    let name = move || format!("Save as SVG: {}", title.read());
    let button = exports
        .then(|| view! { <button class="export" aria-label=name on:click=save>"SVG"</button> });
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
                    {move || layout.read().paths.iter().cloned().map(path).collect_view()}
                    {move || layout.read().labels.iter().cloned().map(label).collect_view()}
                    <path d=move || tip.get().map(|it| it.0) fill="none" stroke="currentColor" />
                </svg>
                {move || tip.get().map(|(_, place, text)| view! { <p class="tip" style=place>{text}</p> })}
            </div>
            {button}
            <AsTable title rows />
        </figure>
    }
}

fn path(Path { outline, stroke, fill, width, opacity, dashes }: Path) -> impl IntoView {
    view! { <path d=outline stroke=stroke fill=fill stroke-width=width opacity=opacity stroke-dasharray=dashes /> }
}

fn label(Label { text, transform, anchor }: Label) -> impl IntoView {
    view! { <text transform=transform text-anchor=anchor>{text}</text> }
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
