//! A command replaces what it wrote before, and nothing else.

use std::fs;
use std::io::Cursor;

use crate::harness::{Lab, TINY, fixture};
use crate::studies::lab_with;

const TABLE: &str = "method,seed,test_accuracy\nsgd,0,0.5\nsgd,1,0.6\nsam,0,0.7\nsam,1,0.9\n";
const SVG: &[u8] = b"<?xml version=\"1.0\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\"/>\n";

/// Runs `line` twice, and sees that it refuses to replace `users` in the place of its `output`.
fn assert_replaces_only_its_own(lab: &Lab, line: &str, output: &str, users: &[u8]) {
    lab.json(line);
    lab.json(line);
    let own = lab.read(output);
    lab.write(output, users);
    lab.fails_cleanly(2, line, &[output, "would overwrite"]);
    lab.write(output, own);
}

#[test]
fn tables_and_pages_replace_only_their_like() {
    let lab = Lab::new();
    lab.write("mine.csv", TABLE);
    for (name, users) in [
        ("results.json", "{\n  \"format\": 1,\n  \"accuracy\": 0.9\n}"),
        ("results.csv", TABLE),
        ("runs.csv", TABLE),
        ("results.md", "## Results\n\nWe give the mean ± sample SD.\n"),
        ("results.tex", "\\section{Results}"),
    ] {
        let (line, output) = ("compare mine.csv --save paper", format!("paper/{name}"));
        assert_replaces_only_its_own(&lab, line, &output, users.as_bytes());
    }
    lab.fails_cleanly(2, "compare paper/runs.csv --save paper", &["is being read"]);
    lab.write("alone/runs.csv", lab.read("paper/runs.csv"));
    lab.fails_cleanly(2, "compare mine.csv --save alone", &["runs.csv", "would overwrite"]);

    assert_replaces_only_its_own(&lab, "report mine.csv --out a.html", "a.html", b"<html>");
    for name in ["index.html", "icon.svg", "worker.js"] {
        let output = format!("site/{name}");
        assert_replaces_only_its_own(&lab, "serve --export site", &output, b"flatlab");
    }
}

#[test]
fn what_an_earlier_release_wrote_is_replaced() {
    let lab = Lab::new();
    lab.copy_in(&fixture("study-format-1"), "old");
    lab.copy_in(&fixture("report-format-1.html"), "old.html");
    lab.json("report old --out old.html");
    let found = lab.json("compare old --save old");
    assert_eq!(
        found,
        serde_json::from_slice::<serde_json::Value>(&lab.read("old/results.json")).unwrap()
    );
}

#[test]
fn pictures_and_arrays_replace_only_their_like() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 1 --out run"));
    let mut photo = Cursor::new(Vec::new());
    image::RgbImage::new(4, 4).write_to(&mut photo, image::ImageFormat::Png).unwrap();
    // As `numpy.save` writes `numpy.zeros((1, 2), "f4")`.
    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }");
    let array = [b"\x93NUMPY\x01\x00v\x00", header.as_bytes(), &[0; 8]].concat();
    let diagram = "dynamics bifurcation --rates 4 --rows 4 --starts 2 --steps 10 --plot";
    for (line, output, users) in [
        ("eval run --device cpu --save-logits", "a.npy", &array[..]),
        ("probe a.npy --save-rows", "a.csv", b"row,prediction\n0,1\n"),
        ("sharpness run --device cpu --samples 2 --sweep 0.1,0.2 --plot", "a.svg", SVG),
        ("dynamics orbit --plot", "b.svg", SVG),
        (diagram, "c.svg", SVG),
        (diagram, "c.png", photo.get_ref()),
    ] {
        assert_replaces_only_its_own(&lab, &format!("{line} {output}"), output, users);
    }
}

#[test]
fn a_study_or_a_demo_is_refused_before_it_trains() {
    let lab = lab_with("epochs = 1\nseeds = [0]\nmethods = ['sgd']\nmeasures = []");
    lab.write("demo-report.html", "<html>");
    lab.fails_cleanly(2, "demo --device cpu", &["demo-report.html", "would overwrite"]);
    lab.json("study study.toml --out s");
    lab.write("s/results.tex", "\\section{Results}");
    lab.fails_cleanly(2, "study study.toml --out s --seeds 0,1", &["results.tex"]);
}

#[test]
#[cfg(unix)]
fn links_folders_and_neighbours_are_left_as_they_are() {
    let lab = Lab::new();
    lab.write("a.svg.partial", "mine");
    lab.write("a.svg", "");
    std::os::unix::fs::symlink("a.svg", lab.path("link.svg")).unwrap();
    lab.json("dynamics orbit --plot link.svg");
    assert!(lab.path("link.svg").is_symlink() && lab.read("a.svg").starts_with(b"<?xml"));
    assert_eq!(lab.read("a.svg.partial"), b"mine");

    fs::remove_file(lab.path("a.svg")).unwrap();
    fs::create_dir(lab.path("folder.svg")).unwrap();
    for name in ["link.svg", "folder.svg"] {
        lab.fails_cleanly(2, &format!("dynamics orbit --plot {name}"), &["would overwrite"]);
    }
}
