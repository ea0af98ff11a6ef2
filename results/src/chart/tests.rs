use approx::assert_abs_diff_eq;

use super::*;
use crate::colour::{BLUE, RED};

const MARKUP: &str = "</text><script>a && b</script>\u{7}currentColor";

fn unit_square(marks: Vec<Mark>) -> Plot {
    let [x, y] = ["across", "up"].map(|label| Axis::new(label).spanning([0.0, 1.0]));
    Plot { x, y, marks }
}

fn texts(layout: &Layout) -> Vec<&str> {
    layout.labels.iter().map(|label| label.text.as_str()).collect()
}

fn ticks(axis: Axis, values: [f64; 2]) -> Vec<String> {
    axis.fit(values.into_iter(), 5.0).ticks.into_iter().map(|tick| tick.1).collect()
}

#[test]
fn ticks_are_round_in_the_unit_of_their_axis() {
    assert_eq!(ticks(Axis::new(""), [-0.1, 0.3]), ["−0.1", "0", "0.1", "0.2", "0.3"]);
    assert_eq!(ticks(Axis::percent(""), [0.6, 0.64]), ["60%", "61%", "62%", "63%", "64%"]);
    assert_eq!(ticks(Axis::count(""), [1.0, 2.0]), ["1", "2"]);
    assert_eq!(ticks(Axis::new("").logarithmic(), [1e-6, 1e-4]), ["1e−6", "1e−5", "0.0001"]);
}

#[test]
fn a_point_lies_at_its_share_of_each_axis_and_answers_the_pointer() {
    let dots = Kind::Dots.of("sam", BLUE, [[0.0, 1.0], [0.25, 100.0]]);
    let mut plot = unit_square(vec![dots.with_remarks(["seed 0", "seed 1"].map(String::from))]);
    plot.y = Axis::new("loss").logarithmic().spanning([1.0, 1e4]);
    let layout = Layout::of(&plot, 400.0, 200.0);
    let [[left, bottom], [right, top]] = layout.corners;
    let [x, y] = [left + (right - left) / 4.0, top.midpoint(bottom)];
    let found = layout.nearest([x + 3.0, y - 4.0], 6.0).unwrap();
    assert_abs_diff_eq!(&found.at[..], &[x, y][..], epsilon = 1e-9);
    assert_eq!(plot.describe(found.mark, found.point), "sam (seed 1): 100.0 at 0.2500");
    assert_eq!(layout.nearest([x + 3.0, y - 4.0], 4.0), None);
}

#[test]
fn a_value_that_overflowed_leaves_a_gap_in_a_line_and_a_word_in_its_table() {
    let points = [[0.0, 0.0], [0.25, 1.0], [0.5, f64::NAN], [0.75, 1.0], [1.0, 0.0]];
    let plot = unit_square(vec![Kind::Line.of("sgd", BLUE, points)]);
    let mut outline = Layout::of(&plot, 400.0, 200.0).paths.pop().unwrap().outline;
    outline.retain(char::is_uppercase);
    assert_eq!(outline, "MLML");
    assert_eq!(plot.rows().body[2], ["0.5000", "overflowed"]);
}

#[test]
fn any_range_gives_finite_coordinates() {
    for ends in [[0.0; 2], [0.0, 5e-324], [5.0, 5.0 + 1e-15], [-f64::MAX, f64::MAX], [f64::NAN; 2]]
    {
        for axis in [Axis::new(""), Axis::new("").logarithmic(), Axis::new("").spanning(ends)] {
            let marks = vec![Kind::Line.of("a", BLUE, ends.map(|end| [end; 2]))];
            let layout = Layout::of(&Plot { x: axis.clone(), y: axis, marks }, 400.0, 200.0);
            let svg = layout.paths() + &layout.labels();
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{ends:?}: {svg}");
        }
    }
}

#[test]
fn long_ticks_stand_clear_of_each_other() {
    let plot = Plot { x: Axis::new("").spanning([5.0, 5.000_000_001]), ..unit_square(vec![]) };
    let mut labels = Layout::of(&plot, 800.0, 200.0).labels;
    labels.retain(|label| label.text.starts_with('5'));
    assert!(labels.len() > 2);
    assert!(labels.windows(2).all(|pair| pair[1].at[0] - pair[0].at[0] > 12.0 * 6.8));
}

#[test]
fn a_legend_names_each_mark_once_and_wraps_where_it_must() {
    let line = |name: &str| Kind::Line.of(name, BLUE, [[0.0; 2]]);
    assert!(
        !texts(&Layout::of(&unit_square(vec![line("alone")]), 400.0, 200.0)).contains(&"alone")
    );
    let faint = Kind::Faint.of("one run", RED, [[0.0; 2]]);
    let plot = unit_square(vec![line("the first method"), faint, line("another"), line("another")]);
    let [wide, narrow] = [400.0, 200.0].map(|width| Layout::of(&plot, width, 200.0));
    assert_eq!(texts(&wide)[..3], ["the first method", "another", "0"]);
    assert_eq!(narrow.size[1] - wide.size[1], 18.0);
}

#[test]
fn a_long_name_keeps_both_its_ends() {
    let y = Axis::names("method", vec![format!("fsfp{}=0.5", "-".repeat(80))]);
    let layout = Layout::of(&Plot { y, ..unit_square(vec![]) }, 360.0, 200.0);
    assert!(texts(&layout).contains(&"fsfp-------…-------=0.5"));
}

#[test]
fn long_names_keep_what_tells_them_apart_up_the_side_and_in_a_legend() {
    let names = ["cosine", "linear"].map(|it| format!("{0}{it}{0}", "wide-resnet-".repeat(4)));
    let lines = names.clone().map(|name| Kind::Line.of(name, BLUE, [[0.0; 2]]));
    let rows = Plot { y: Axis::names("method", names.into()), ..unit_square(vec![]) };
    for plot in [rows, unit_square(lines.into())] {
        let layout = Layout::of(&plot, 312.0, 200.0);
        let labels = Vec::from_iter(texts(&layout).into_iter().filter(|it| it.contains('…')));
        assert!(labels[0].contains("cos") && labels[1].contains("lin"), "{labels:?}");
    }
}

#[test]
fn no_two_names_are_shortened_alike() {
    let names = ["a".repeat(40), "a".repeat(41), format!("{0}b{0}", "a".repeat(20))];
    for most in 6..45 {
        let labels = shorten::shortened(&names.each_ref().map(String::as_str), most);
        assert!(labels.iter().all(|it| it.chars().count() <= most), "{labels:?}");
        assert_eq!(std::collections::BTreeSet::from_iter(&labels).len(), 3, "{labels:?}");
    }
}

#[test]
fn text_stays_text_wherever_it_stands() {
    let marks = [MARKUP, "other"].map(|name| Kind::Dots.of(name, BLUE, [[0.0; 2]]));
    let figure = Figure::new(MARKUP.into(), [MARKUP; 2].map(Axis::new), marks.into()).unwrap();
    let svg = standalone(&[figure.with_note(MARKUP)], Grid::PAPER, |_| None);
    let escaped = "&lt;/text&gt;&lt;script&gt;a &amp;&amp; b&lt;/script&gt; currentColor";
    // The file's title and the figure's, the note, the legend and two axes.
    assert_eq!(svg.matches(escaped).count(), 6);
    assert_eq!(svg.matches("currentColor").count(), 6);
    assert!(!svg.contains("<script"));
}

#[test]
fn figures_fill_a_grid_with_their_backdrops_between_their_axes() {
    let figure = Figure { height: 100, ..Figure::of("title".into(), unit_square(vec![])) };
    let backdrop = Some(Pixels::new([2, 1], |_, _| (RED, 1.0)));
    let figures = [figure.clone(), figure.clone(), Figure { backdrop, ..figure }];
    let grid = Grid { columns: 2, width: 300.0 };
    let svg = standalone(&figures, grid, |pixels| Some(format!("data:{:?}", pixels.size)));
    // A row has two margins of 12, a title of 20, and a plot of 8 + 100.
    assert!(svg.contains(r#"viewBox="0 0 600 304""#));
    for corner in [r#"x="12" y="32""#, r#"x="312" y="32""#, r#"x="12" y="184""#] {
        assert!(svg.contains(&format!("<svg {corner}")), "{corner}");
    }
    // The axis up the side takes 28 + 3 × 6.8, and the one along the bottom 42.
    assert!(svg.contains(r#"<image x="60.4" y="192.0" width="215.6" height="58.0""#));
    assert!(svg.contains(r#"href="data:[2, 1]""#));
}

#[test]
fn the_axes_of_stacked_figures_line_up() {
    let figure = |top: f64| {
        let plot = Plot { y: Axis::new("").spanning([0.0, top]), ..unit_square(vec![]) };
        Figure { backdrop: Some(Pixels::default()), ..Figure::of(String::new(), plot) }
    };
    let svg = standalone(&[5.0, 5e4].map(figure), Grid::PAPER, |_| Some(String::new()));
    // The margin, and then 28 + 5 × 6.8 for the longer ticks.
    assert_eq!(svg.matches(r#"<image x="74.0""#).count(), 2);
}

#[test]
fn a_long_title_is_wrapped_between_words_where_it_can_be() {
    let figure = Figure::of(format!("One two {}", "x".repeat(12)), unit_square(vec![]));
    // There is room for ten characters.
    let svg = standalone(&[figure], Grid { columns: 1, width: 110.0 }, |_| None);
    assert!([">One two<", ">xxxxxxxxxx<", ">xx<"].iter().all(|line| svg.contains(line)));
}
