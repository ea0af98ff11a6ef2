//! Folders of images: their orientation, depth, size, classes and order.

use std::fs;

use approx::assert_abs_diff_eq;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage};
use serde_json::{Value, json};

use crate::harness::{Lab, fixture, number, stderr_of};

const TRAIN: &str = "train --device cpu --model resnet8 --width 4 --batch-size 8";
const CLASSES: [&str; 3] = ["red", "green", "blue"];

/// An image with no symmetry, which is brightest in the channel of its `class`.
fn picture(class: usize, index: usize, side: u32) -> RgbImage {
    RgbImage::from_fn(side, side, |x, y| {
        let texture = (x as usize * 3 + y as usize * y as usize + index * 29) % 100;
        Rgb([0, 1, 2].map(|channel| (texture + usize::from(channel == class) * 150) as u8))
    })
}

/// Eight training and four test images for each of the `names`, as `encode` makes their files.
fn write_folders(lab: &Lab, root: &str, names: &[&str], encode: impl Fn(usize, usize) -> Vec<u8>) {
    for (split, indices) in [("train", 0..8), ("test", 8..12)] {
        for (class, name) in names.iter().enumerate().filter(|it| !it.1.is_empty()) {
            for index in indices.clone() {
                lab.write(format!("{root}/{split}/{name}/{index}.png"), encode(class, index));
            }
        }
    }
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn plain(class: usize, index: usize) -> Vec<u8> {
    encoded(picture(class, index, 32), ImageFormat::Png)
}

/// EXIF with one entry: the tag 0x0112.
fn exif(orientation: u8) -> Vec<u8> {
    [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7]].concat()
}

/// A file that shows `upright`, by the EXIF standard's table of where row 0 and column 0 belong.
fn turned(upright: &RgbImage, orientation: u8) -> Vec<u8> {
    let last = upright.width() - 1;
    let stored = RgbImage::from_fn(last + 1, last + 1, |x, y| {
        let (u, v) = (last - x, last - y);
        let places = [(x, y), (u, y), (u, v), (x, v), (y, x), (v, x), (v, u), (y, u)];
        upright[places[usize::from(orientation) - 1]]
    });
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif(orientation)).unwrap();
    stored.write_with_encoder(encoder).unwrap();
    bytes
}

/// The same image in 16 bits, of which the low `bits` are used.
fn deep(image: &RgbImage, bits: u32) -> Vec<u8> {
    let white = f64::from((1u32 << bits) - 1);
    let level = |&it: &u8| (f64::from(it) / 255.0 * white).round() as u16;
    let values: Vec<u16> = image.iter().map(level).collect();
    let image = ImageBuffer::<Rgb<u16>, _>::from_raw(image.width(), image.height(), values);
    encoded(image.unwrap(), ImageFormat::Png)
}

fn with_colours() -> Lab {
    let lab = Lab::new();
    write_folders(&lab, "colours", &CLASSES, plain);
    lab
}

fn info(lab: &Lab, data: &str) -> Value {
    lab.json(&format!("data info {data}"))
}

#[test]
fn every_exif_orientation_reads_as_the_upright_image() {
    let lab = with_colours();
    let orientation = |index: usize| index as u8 % 8 + 1;
    write_folders(&lab, "phone", &CLASSES, |c, i| turned(&picture(c, i, 32), orientation(i)));
    let phone = info(&lab, "phone");
    assert_eq!(phone["digest"], info(&lab, "colours")["digest"]);
    assert_eq!(phone["turned_upright"], 30);

    lab.json(&format!("{TRAIN} --epochs 1 --data phone --ignore-exif --out raw"));
    assert_ne!(lab.config("raw")["data-digest"].as_str(), phone["digest"].as_str());
    assert_eq!(lab.json("eval raw --device cpu")["nll"], lab.metrics("raw")[0]["test_nll"]);
}

#[test]
fn a_jpeg_is_turned_too() {
    let lab = Lab::new();
    // Flat halves that fill whole blocks are compressed alike, whichever way they lie.
    let halves = |is_bright: fn(u32, u32) -> bool| {
        RgbImage::from_fn(32, 32, |x, y| Rgb([if is_bright(x, y) { 200 } else { 40 }; 3]))
    };
    let jpeg = |image: RgbImage, orientation| {
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new(&mut bytes);
        encoder.set_exif_metadata(exif(orientation)).unwrap();
        image.write_with_encoder(encoder).unwrap();
        bytes
    };
    write_folders(&lab, "upright", &CLASSES, |_, _| jpeg(halves(|_, y| y < 16), 1));
    write_folders(&lab, "sideways", &CLASSES, |_, _| jpeg(halves(|x, _| x < 16), 6));
    assert_eq!(info(&lab, "sideways")["digest"], info(&lab, "upright")["digest"]);
}

#[test]
fn images_of_any_usual_depth_read_as_their_8_bit_originals() {
    let lab = with_colours();
    for bits in [8, 10, 12, 14, 16] {
        write_folders(&lab, "deep", &CLASSES, |c, i| deep(&picture(c, i, 32), bits));
        let found = info(&lab, "deep");
        assert_eq!(found["bit_depth"], bits);
        assert_eq!(found["digest"], info(&lab, "colours")["digest"], "{bits} bits");
    }
}

#[test]
fn one_depth_holds_for_dark_and_bright_images_alike() {
    let lab = Lab::new();
    let flat = |level: u16| ImageBuffer::from_pixel(40, 40, Luma([level]));
    let levels = [0, 273, 4095];
    write_folders(&lab, "scans", &CLASSES, |c, _| encoded(flat(levels[c]), ImageFormat::Tiff));
    let mean = number(&info(&lab, "scans")["mean"][0]);
    assert_abs_diff_eq!(mean, (273.0 / 4095.0 + 1.0) / 3.0, epsilon = 1e-9);

    let floats = ImageBuffer::from_pixel(32, 32, Rgb([180.0f32; 3]));
    lab.write("scans/train/red/0.png", encoded(floats, ImageFormat::Tiff));
    lab.refuses("data info scans", &["0.png", "outside 0 to 1", "--bit-depth"]);
}

#[test]
fn a_run_keeps_its_image_size() {
    let lab = with_colours();
    write_folders(&lab, "large", &CLASSES, |c, i| encoded(picture(c, i, 50), ImageFormat::Png));
    for (data, size, model) in [
        ("colours", 41, "resnet8"),
        ("large", 45, "resnet8"),
        ("large", 9, "vgg16"),
        ("large", 64, "vgg16"),
    ] {
        let run = format!("{data}{size}");
        let line =
            format!("{TRAIN} --epochs 1 --data {data} --out {run}").replace("resnet8", model);
        let trained = lab.json(&format!("{line} --image-size {size}"));
        assert_eq!(lab.config(&run)["image-size"].as_integer(), Some(size));
        let nll = |flags: &str| lab.json(&format!("eval {run} --device cpu {flags}"))["nll"].take();
        assert_eq!(
            [nll(""), nll(&format!("--data {data}"))],
            [(); 2].map(|()| trained["test_nll"].clone())
        );
        assert_ne!(nll("--image-size 32"), trained["test_nll"]);
        lab.refuses(&line, &[&format!("image-size was {size}")]);
    }
    lab.refuses(&format!("{TRAIN} --data colours --image-size 0 --out none"), &["8 to 1024"]);
}

#[test]
fn other_data_meets_a_run_by_the_names_of_its_classes() {
    let lab = with_colours();
    let trained = lab.json(&format!("{TRAIN} --epochs 8 --data colours --out run"));
    assert_eq!(trained["test_accuracy"], 1.0);
    assert_eq!(json!(lab.config("run")["class-names"]), json!(["blue", "green", "red"]));
    let accuracy =
        |flags: &str| lab.json(&format!("eval run --device cpu {flags}"))["accuracy"].take();

    // Each of these sorts its classes into another order, or lacks one.
    for names in [["Red", "green", "blue"], ["red", "green", ""], ["2", "1", "00"]] {
        write_folders(&lab, names[0], &names, plain);
        assert_eq!(accuracy(&format!("--data {}", names[0])), 1.0, "{names:?}");
        fs::remove_dir_all(lab.path(names[0])).unwrap();
    }
    write_folders(&lab, "renamed", &["crimson", "green", "blue"], plain);
    for command in ["eval", "sharpness"] {
        lab.refuses(
            &format!("{command} run --data renamed"),
            &["`crimson` is not among", "--classes"],
        );
    }
    assert_eq!(accuracy("--data renamed --classes blue,green,crimson"), 1.0);
    assert_abs_diff_eq!(number(&accuracy("--data renamed --classes sorted")), 1.0 / 3.0);
    lab.json(&format!("{TRAIN} --epochs 1 --init run --data renamed --out tuned"));

    let own =
        lab.json(&format!("{TRAIN} --epochs 1 --data colours --classes red,green,blue --out own"));
    assert_eq!(lab.json("eval own --device cpu")["nll"], own["test_nll"]);
}

/// Runs the command that the page of `run` gives, which trains into `reproduced`.
fn reproduce(lab: &Lab, run: &str) {
    lab.json(&format!("report {run} --out page.html"));
    let page = crate::reports::data(lab, "page.html");
    let command = page["reproductions"][0]["command"].as_str().unwrap();
    let words = shlex::split(command).unwrap();
    lab.json(&format!("{} --device cpu", words[1..].join(" ")));
}

#[test]
fn a_chosen_order_of_classes_reaches_the_model_file_the_result_and_the_page() {
    let lab = with_colours();
    let flags = "--data colours --classes red,green,blue --no-shuffle --fixed-order data";
    let trained = lab.json(&format!("{TRAIN} --epochs 1 {flags} --out run"));
    for model in ["run", "run/model.safetensors"] {
        let found = lab.json(&format!("eval {model} --data colours --device cpu"));
        assert_eq!(found["nll"], trained["test_nll"]);
        let matched = &found["data_reading"]["matched_classes"];
        assert_eq!(*matched, json!({ "red": 0, "green": 1, "blue": 2 }));
    }
    let text = lab.text("sharpness run --data colours --measure flips --device cpu");
    assert!(text.contains("matched to the model's by name"), "{text}");
    reproduce(&lab, "run");
    lab.assert_same_run("run", "reproduced");
}

#[test]
fn a_model_meets_other_images_decoded_as_its_own_were() {
    let lab = Lab::new();
    let dark =
        |c, i| RgbImage::from_fn(32, 32, |x, y| Rgb(picture(c, i, 32)[(x, y)].0.map(|it| it / 5)));
    write_folders(&lab, "scans", &CLASSES, |c, i| deep(&picture(c, i, 32), 12));
    write_folders(&lab, "dark", &CLASSES, |c, i| deep(&dark(c, i), 12));
    write_folders(&lab, "dark8", &CLASSES, |c, i| encoded(dark(c, i), ImageFormat::Png));
    write_folders(&lab, "deeper", &CLASSES, |c, i| deep(&picture(c, i, 32), 16));
    write_folders(&lab, "phone", &CLASSES, |c, i| turned(&picture(c, i, 32), 6));
    let scans = lab.json(&format!("{TRAIN} --epochs 1 --data scans --out a"));
    let phone = lab.json(&format!("{TRAIN} --epochs 1 --data phone --ignore-exif --out b"));
    for file in ["", "/model.safetensors"] {
        let nll = |run: &str, data: &str| {
            lab.json(&format!("eval {run}{file} --device cpu --data {data}"))["nll"].take()
        };
        assert_eq!(nll("a", "dark"), nll("a", "dark8"));
        lab.refuses(&format!("eval a{file} --data deeper"), &["--bit-depth 12", "--bit-depth 16"]);
        assert_eq!(nll("a", "deeper --bit-depth 16"), scans["test_nll"]);
        assert_eq!(nll("b", "phone"), phone["test_nll"]);
    }
    write_folders(&lab, "album", &CLASSES, |c, i| turned(&dark(c, i), 6));
    lab.json(&format!("{TRAIN} --epochs 1 --init b --data album --out tuned"));
    assert_eq!(lab.config("tuned")["data-digest"].as_str(), info(&lab, "dark8")["digest"].as_str());
}

#[test]
fn a_run_that_kept_no_names_resumes_without_matching_them_to_its_init() {
    let lab = with_colours();
    write_folders(&lab, "capital", &["Red", "green", "blue"], plain);
    lab.json(&format!("{TRAIN} --epochs 1 --data colours --out first"));
    let line = format!("{TRAIN} --epochs 1 --init first --data capital --out run");
    let trained = lab.json(&format!("{line} --classes sorted"));
    let mut config = lab.config("run");
    config.remove("class-names").unwrap();
    lab.write("run/config.toml", config.to_string());
    assert_eq!(lab.json(&line)["test_nll"], trained["test_nll"]);
}

#[test]
fn a_list_of_classes_in_a_study_is_no_sweep() {
    let lab = with_colours();
    let file = "data = 'colours'\nmodel = 'resnet8'\nwidth = 4\nepochs = 1\nmeasures = []\n\
                methods = ['sgd']\nseeds = [0]\nclasses = ['red', 'green', 'blue']";
    lab.write("study.toml", file);
    lab.json("study study.toml --device cpu --out study");
    assert_eq!(json!(lab.config("study/runs/sgd-seed0")["class-names"]), json!(CLASSES));
}

#[test]
fn runs_of_another_size_structure_or_order_never_share_a_mean() {
    let lab = with_colours();
    let train = format!("{TRAIN} --epochs 1 --data colours --no-shuffle");
    lab.json(&format!("{train} --out usual"));
    for (flag, name) in [
        ("--activation gelu", "SGD (activation = gelu)"),
        ("--fixed-order data", "SGD (fixed order = shuffled)"),
        ("--image-size 16", "image-size"),
    ] {
        lab.json(&format!("{train} {flag} --out other"));
        let text = lab.text("compare usual other");
        assert!(text.contains(name) && !text.contains("count once"), "{text}");
        assert!(!text.contains("colours ("), "{text}");
        fs::remove_dir_all(lab.path("other")).unwrap();
    }
}

#[test]
fn a_run_on_one_named_data_set_is_not_scored_on_another() {
    let lab = Lab::with_data();
    lab.json(&format!("{TRAIN} --epochs 1 --data data --out run"));
    lab.refuses("eval run --data fashion", &["`trouser`", "`airplane`"]);
}

const LEAVE_ONE_OUT: &str = "data = 'colours'\nmodel = 'resnet8'\nwidth = 4\nbatch-size = 8\nepochs = 8\n\
                             leave-one-out = 2\nrun-up = 2\nmeasures = []\nmethods = ['sgd']";

#[test]
fn a_leave_one_out_study_learns_from_image_folders() {
    let lab = with_colours();
    lab.write("study.toml", LEAVE_ONE_OUT);
    lab.json("study study.toml --device cpu --out study");
    for run in ["study/runs/sgd-seed0-without0", "study/runs/sgd-seed0-without1"] {
        assert_eq!(lab.config(run)["fixed-order"].as_str(), Some("shuffled"));
        assert_eq!(lab.metrics(run)[7]["test_accuracy"], 1.0);
    }
}

/// The images behind `fixtures/folders-format-1`: every other one is sideways, and the rest have 12 bits.
fn with_awkward_colours() -> Lab {
    let lab = Lab::new();
    write_folders(&lab, "colours", &CLASSES, |class, index| match picture(class, index, 32) {
        image if index % 2 == 0 => turned(&image, 6),
        image => deep(&image, 12),
    });
    lab
}

#[test]
fn a_study_that_took_its_images_as_stored_carries_on_with_them_so() {
    // `LEAVE_ONE_OUT` made it, with `--shard 0/2`, and SIGTERM stopped that run.
    let lab = with_awkward_colours();
    lab.write("study.toml", LEAVE_ONE_OUT);
    lab.copy_in(&fixture("folders-format-1"), "old");
    let [begun, new] = ["old/runs/sgd-seed0-without0", "old/runs/sgd-seed0-without1"];
    let stored = lab.metrics(begun);
    let nll = number(&lab.json(&format!("eval {begun} --device cpu"))["nll"]);
    assert_abs_diff_eq!(nll, number(&stored.last().unwrap()["test_nll"]), epsilon = 1e-4);
    for file in ["", "/model.safetensors"] {
        let named = lab.json(&format!("eval {begun}{file} --data colours --device cpu"));
        assert_eq!(number(&named["nll"]), nll);
    }
    write_folders(&lab, "renamed", &["crimson", "green", "blue"], plain);
    lab.refuses(&format!("eval {begun} --data renamed"), &["`crimson`"]);

    stderr_of(0, lab.command("study study.toml --device cpu --out old").output().unwrap());
    assert_eq!((&lab.metrics(begun)[..stored.len()], lab.metrics(begun).len()), (&stored[..], 8));
    assert_eq!(lab.config(new)["data-digest"], lab.config(begun)["data-digest"]);
    assert!(!lab.config(new).contains_key("fixed-order"));
    assert_ne!(info(&lab, "colours")["digest"].as_str(), lab.config(new)["data-digest"].as_str());
}
