//! Users' weights files, and the readings that they get. `pytorch/test_readings.py` holds those against
//! PyTorch's own forward passes.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::harness::{Lab, TINY, fixture, records};

const DATA: &str = "--device cpu --data fashion --train-limit 512 --test-limit 50";
const TRAIN: &str = "--model resnet8 --width 4 --epochs 7 --batch-size 32 --lr 0.05";

/// Saves the model of `run` as anyone's script would, under each of `prefixes`, with `extras` of one number.
fn export(lab: &Lab, run: &str, name: &str, prefixes: &[&str], extras: &[&str]) {
    let (bytes, number) = (lab.read(&format!("{run}/model.safetensors")), 2.5f32.to_le_bytes());
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let under = |prefix| file.iter().map(move |(name, view)| (format!("{prefix}{name}"), view));
    let extra =
        |name: &&str| (name.to_string(), TensorView::new(Dtype::F32, vec![1], &number).unwrap());
    let tensors = prefixes.iter().flat_map(under).chain(extras.iter().map(extra));
    lab.write(name, safetensors::serialize(tensors, None::<HashMap<_, _>>).unwrap());
}

/// With a run that had those `flags`, its weights as `bare.bin`, and its last epoch.
fn trained(flags: &str) -> (Lab, Value) {
    let lab = Lab::new();
    let last = lab.json(&format!("train {DATA} {TRAIN} {flags} --out run"));
    export(&lab, "run", "bare.bin", &[""], &[]);
    (lab, last)
}

#[test]
fn every_command_finds_the_reading_that_was_trained_and_says_so() {
    let (lab, last) = trained("--stem-pool max --mean 0.5 --std 0.5");
    let found = lab.json(&format!("eval bare.bin {DATA}"));
    assert_eq!(found["nll"], last["test_nll"]);
    let reading = &found["reading"];
    assert_eq!(reading["also_fit"], json!([]), "on grey images, BGR is no other reading");
    assert_eq!([&reading["structure"]["stem-pool"], &reading["basis"]], ["max", "statistics"]);
    assert_eq!(reading["std"], json!([0.5, 0.5, 0.5]));

    // A small limit leaves the check its images.
    let few = "bare.bin --device cpu --data fashion --train-limit 10 --test-limit 10 --samples 1 \
               --image-size 32 --stem-stride 1 --activation relu";
    for command in ["sharpness", "rescale --measure flips", "bounds --prior bare.bin"] {
        let told = lab.json(&format!("{command} {few}"))["reading"].take();
        assert!(["model", "std", "basis"].iter().all(|key| told[key] == reading[key]), "{told}");
    }
    let text = lab.text(&format!("sharpness {few}"));
    assert!(text.contains("a max-pool") && text.contains("mean 0.5, std 0.5"), "{text}");
}

#[test]
fn what_is_stated_is_held_fixed_and_refused_where_it_does_not_fit() {
    let (lab, last) = trained("--stem-pool max --mean 0.9 --std 0.1");
    let line = format!("eval bare.bin {DATA}");
    lab.refuses(&line, &["starts at the input", "--mean", "--unchecked"]);
    let line = format!("{line} --mean 0.9 --std 0.1 --image-size 32 --stem-stride 1");
    assert_eq!(lab.json(&line)["nll"], last["test_nll"]);
    let line = format!("{line} --activation silu");
    lab.refuses(&line, &["starts later", "layer1.0.bn1", "--unchecked"]);
    let reading = lab.json(&format!("{line} --unchecked"))["reading"].take();
    let structure = &reading["structure"];
    let told = [&reading["basis"], &structure["activation"], &structure["stem-pool"]];
    assert_eq!(told, ["unchecked", "silu", "none"]);
    lab.refuses(&format!("{line} --shortcuts none"), &["--shortcuts does not apply"]);
    lab.refuses("eval run --stem-pool none", &["was trained as", "a max-pool"]);
}

#[test]
fn a_run_from_a_reading_keeps_it_in_its_folder_and_in_its_model_file() {
    let (lab, _) = trained("--stem-stride 2 --mean 0 --std 1");
    export(&lab, "run", "two.bin", &["net.", "ema."], &[]);
    let line = format!("train {DATA} --init two.bin --network net --epochs 1 --lr 0.01 --out next");
    let last = lab.json(&line);
    assert_eq!([&last["reading"]["basis"], &last["reading"]["network"]], ["statistics", "net"]);
    assert_eq!(lab.config("next")["stem-stride"].as_integer(), Some(2));
    let model = lab.read("next/model.safetensors");
    assert_eq!(lab.json(&line), last);
    assert!(lab.read("next/model.safetensors") == model);
    lab.refuses(&format!("{line} --stem-stride 1"), &["stem-stride was 2"]);

    lab.write("moved", model);
    for model in ["next", "moved"] {
        assert_eq!(lab.json(&format!("eval {model} {DATA}"))["nll"], last["test_nll"], "{model}");
    }
    assert!(lab.json("bounds next --device cpu --samples 1")["kl"].is_number());
}

#[test]
fn the_check_leaves_other_data_and_untrained_networks_alone() {
    let (lab, _) = trained("--mean 0.5 --std 0.5");
    lab.write("data/data_batch_1.bin", records(40, 10, 0));
    lab.write("data/test_batch.bin", records(10, 10, 1));
    lab.write("moved", lab.read("run/model.safetensors"));
    let shifted =
        |model| lab.json(&format!("eval {model} --device cpu --data data --classes sorted"));
    assert_eq!(shifted("moved")["nll"], shifted("run")["nll"]);
    assert_eq!(shifted("moved")["reading"]["basis"], "recorded");

    let last = lab.json("train --device cpu --data data --init bare.bin --epochs 1 --out next");
    assert_eq!(last["reading"]["basis"], "other_data");
    assert_eq!(last["reading"]["structure"], shifted("moved")["reading"]["structure"]);

    lab.json(&format!("{TINY} --epochs 1 --out young"));
    export(&lab, "young", "young.bin", &[""], &[]);
    assert_eq!(shifted("young.bin")["reading"]["basis"], "untrained");
}

#[test]
fn an_earlier_releases_model_file_is_read_by_the_settings_beside_it() {
    let lab = Lab::with_data();
    lab.copy_in(&fixture("run-format-1"), "old");
    let [run, file] = ["old", "old/model.safetensors"]
        .map(|model| lab.json(&format!("eval {model} --device cpu --data data --classes sorted")));
    assert_eq!(run["nll"], file["nll"]);
}

#[test]
fn no_tensor_is_dropped_unasked_and_a_flag_chooses_among_networks() {
    let lab = Lab::with_data();
    let last = lab.json(&format!("{TINY} --epochs 1 --out run"));
    let line = "eval file --device cpu --data data";
    for (prefix, extra, key) in [
        ("model.", "temperature", "temperature"),
        ("", "temperature", "temperature"),
        ("state_dict.net.", "state_dict.head.0.weight", "state_dict.head"),
        ("backbone.", "score.weight", "score"),
        ("best_acc.net.", "best_acc.scale", "best_acc.scale"),
        ("", "layer1.0.step", "layer1.0.step"),
    ] {
        export(&lab, "run", "file", &[prefix], &[extra]);
        lab.refuses(line, &[&format!("`{extra}`"), &format!("--drop-tensors {key}\n")]);
        let found = lab.json(&format!("{line} --drop-tensors {key}"));
        assert_eq!(
            [&found["nll"], &found["reading"]["left_out"]],
            [&last["test_nll"], &json!([key])]
        );
    }

    let beside = ["sgd.state.0.momentum_buffer", "best_prec1", "criterion.weight", "net.total_ops"];
    export(&lab, "run", "file", &["net.", "net_ema.module."], &beside);
    lab.refuses(line, &["`net`, `net_ema.module`", "--network"]);
    lab.refuses(&format!("{line} --network ne"), &["no network under `ne`"]);
    let found = lab.json(&format!("{line} --network net_ema"));
    assert_eq!(found["reading"]["left_out"], json!(["best_prec1", "criterion", "sgd"]));
    assert_eq!(lab.json(&format!("{line} --network net"))["nll"], last["test_nll"]);
    let checkpoint = lab.json("eval run/checkpoint.safetensors --device cpu --data data");
    assert_eq!(checkpoint["nll"], last["test_nll"]);
}

#[test]
fn a_pickle_nested_past_all_reason_is_refused() {
    let lab = Lab::with_data();
    let nested = |[before, middle, after]: [&[u8]; 3]| {
        [b"\x80\x02", &before.repeat(100_000)[..], middle, &after.repeat(100_000), b"."].concat()
    };
    let shapes: [[&[u8]; 3]; 6] = [
        [b"]", b"]", b"a"],
        [b"", b"N", b"\x85"],
        [b"}K\0", b"}", b"s"],
        [b"(", b"", b"l"],
        [b"", b"]", b"q\0]h\0a"],
        [b"cbuiltins\nset\n", b"]", b"\x85\x85R"],
    ];
    for shape in shapes {
        lab.write("deep.pt", nested(shape));
        lab.refuses("eval deep.pt --data data", &["deep.pt"]);
    }
}
