//! Every layout of `--data`, and what is wrong with broken ones.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use approx::assert_abs_diff_eq;
use flate2::write::GzEncoder;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

use crate::harness::{Lab, number, records, stderr_of};

fn digest(lab: &Lab, data: &str) -> Value {
    lab.json(&format!("data info {data}"))["digest"].clone()
}

fn archive(lab: &Lab, folder: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    builder.append_dir_all(folder, lab.path(folder)).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

/// Binary `records` as Python 2 pickled them: a dictionary with a NumPy array and a list of labels.
fn pickle(records: &[u8], classes: usize) -> Vec<u8> {
    let (label_bytes, key) = if classes == 100 { (2, "fine_labels") } else { (1, "labels") };
    let records: Vec<&[u8]> = records.chunks(label_bytes + 3072).collect();
    let mut bytes = b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K".to_vec();
    bytes.push(records.len() as u8);
    bytes.extend(b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R\x89T");
    bytes.extend((records.len() as u32 * 3072).to_le_bytes());
    records.iter().for_each(|record| bytes.extend(&record[label_bytes..]));
    bytes.extend([b"tbU", &[key.len() as u8][..], key.as_bytes(), b"]("].concat());
    records.iter().for_each(|record| bytes.extend([b'K', record[label_bytes - 1]]));
    bytes.extend(b"eu.");
    bytes
}

fn save(lab: &Lab, name: &str, image: impl Into<DynamicImage>, format: ImageFormat) {
    lab.write(name, "");
    image.into().save_with_format(lab.path(name), format).unwrap();
}

/// CIFAR-10's binary `records` as PNG files in class folders.
fn save_folders(lab: &Lab, split: &str, records: &[u8]) {
    for (index, record) in records.chunks(3073).enumerate() {
        let pixel =
            |x: u32, y: u32| Rgb([0, 1, 2].map(|c| record[1 + c * 1024 + (y * 32 + x) as usize]));
        let name = format!("{split}/class{}/{index}.png", record[0]);
        save(lab, &name, RgbImage::from_fn(32, 32, pixel), ImageFormat::Png);
    }
}

fn with_folders() -> Lab {
    let lab = Lab::new();
    save_folders(&lab, "images/train", &records(10, 10, 0));
    save_folders(&lab, "images/test", &records(10, 10, 1));
    lab
}

#[test]
fn cifar10_reads_the_same_from_every_layout() {
    let lab = with_folders();
    let (train, test) = (records(10, 10, 0), records(10, 10, 1));
    let (first, second) = train.split_at(4 * 3073);
    for (name, records) in
        [("data_batch_1", first), ("data_batch_2", second), ("test_batch", &test)]
    {
        lab.write(format!("parent/binary/{name}.bin"), records);
        lab.write(format!("parent/python/{name}"), pickle(records, 10));
    }
    lab.write("parent/binary/._test_batch.bin", "left by macOS");
    lab.write("cifar.tar.gz", archive(&lab, "parent/python"));
    lab.copy_in(&lab.path("images"), "other/images");
    lab.copy_in(&lab.path("cifar.tar.gz"), "downloads/cifar.tar.gz");
    lab.write("parent/test/notes.txt", "");
    let expected = digest(&lab, "images");
    for data in ["parent/binary", "parent/python/", "parent", "cifar.tar.gz", "other", "downloads"]
    {
        assert_eq!(digest(&lab, data), expected, "{data}");
    }
}

#[test]
fn cifar100_reads_its_fine_labels_from_every_layout() {
    let lab = Lab::new();
    for (name, count) in [("train", 102), ("test", 3)] {
        lab.write(format!("binary/{name}.bin"), records(count, 100, 0));
        lab.write(format!("python/{name}"), pickle(&records(count, 100, 0), 100));
    }
    lab.write("CIFAR.TGZ", archive(&lab, "binary"));
    let info = lab.json("data info binary");
    assert_eq!(info["train"]["class_counts"], json!([&[2; 2][..], &[1; 98]].concat()));
    assert_eq!(
        [digest(&lab, "python"), digest(&lab, "CIFAR.TGZ")],
        [info["digest"].clone(), info["digest"].clone()]
    );
}

#[test]
fn hidden_files_and_folders_are_neither_classes_nor_images() {
    let lab = with_folders();
    let clean = digest(&lab, "images");
    for name in [
        "train/.DS_Store",
        "train/.ipynb_checkpoints/0.png",
        "train/__MACOSX/0.png",
        "train/class0/._0.png",
        "train/class0/.ipynb_checkpoints/0-checkpoint.png",
        "train/class0/Thumbs.db",
        "test/README.txt",
    ] {
        lab.write(format!("images/{name}"), "not an image");
    }
    fs::rename(lab.path("images/train"), lab.path("images/Train")).unwrap();
    fs::rename(lab.path("images/test/class1/1.png"), lab.path("images/test/class1/1.JPG")).unwrap();
    assert_eq!(digest(&lab, "images"), clean);
}

#[test]
fn grey_rgba_16_bit_and_odd_sized_images_are_converted() {
    let lab = Lab::new();
    let plain = |width, height, level| {
        DynamicImage::from(RgbImage::from_pixel(width, height, Rgb([level; 3])))
    };
    for split in ["train", "test"] {
        save(
            &lab,
            &format!("{split}/a/grey.png"),
            plain(28, 28, 51).into_luma8(),
            ImageFormat::Png,
        );
        save(
            &lab,
            &format!("{split}/a/deep/alpha.png"),
            plain(100, 37, 51).into_rgba8(),
            ImageFormat::Png,
        );
        save(&lab, &format!("{split}/b/wide.png"), plain(1, 1, 153).into_rgb16(), ImageFormat::Png);
        save(&lab, &format!("{split}/b/photo.jpeg"), plain(64, 200, 153), ImageFormat::Jpeg);
    }
    let info = lab.json("data info .");
    assert_eq!(info["train"]["class_counts"], json!([2, 2]));
    for channel in 0..3 {
        assert_abs_diff_eq!(number(&info["mean"][channel]), 0.4, epsilon = 0.005);
        assert_abs_diff_eq!(number(&info["std"][channel]), 0.2, epsilon = 0.005);
    }
}

#[test]
fn limits_change_the_images_used_but_not_the_normalisation() {
    let lab = Lab::with_data();
    lab.json("train --device cpu --data data --model resnet8 --width 1 --epochs 1 --train-limit 13 --out run");
    assert_eq!(lab.json("eval run --device cpu --split train")["examples"], 13);
    let stored = serde_json::to_value(lab.config("run")).unwrap();
    let whole = lab.json("data info data");
    assert_eq!((&stored["mean"], &stored["std"]), (&whole["mean"], &whole["std"]));
}

/// Breaks a fresh copy of the data, and expects `train` to name the cause before it makes a run.
fn assert_refused(lab: Lab, data: &str, damage: impl Fn(&Lab), expected: &[&str]) {
    damage(&lab);
    lab.refuses(&format!("train --device cpu --data {data} --out run"), expected);
    assert!(!lab.path("run").exists());
}

#[test]
fn broken_cifar_files_are_named_with_their_fault() {
    let refused = |data, damage: &dyn Fn(&Lab), expected: &[&str]| {
        assert_refused(Lab::with_data(), data, damage, expected)
    };
    let (train, good) = ("data/data_batch_1.bin", records(3, 10, 0));
    refused(
        "data",
        &|lab| lab.write(train, &good[..7000]),
        &["data_batch_1.bin", "middle of record 2"],
    );
    refused("data", &|lab| lab.write(train, records(11, 11, 0)), &["record 10 has label 10"]);
    refused("data", &|lab| lab.write(train, ""), &["data_batch_1.bin", "empty"]);
    refused("data", &|lab| lab.write("data/data_batch_3.bin", &good), &["no `data_batch_2.bin`"]);
    refused(
        "data",
        &|lab| fs::remove_file(lab.path("data/test_batch.bin")).unwrap(),
        &["no `test_batch.bin`"],
    );
    refused(
        "data",
        &|lab| fs::File::create(lab.path(train)).unwrap().set_len(1 << 31).unwrap(),
        &["limit"],
    );
    refused("none", &|lab| fs::create_dir(lab.path("none")).unwrap(), &["none is empty"]);
    refused("cifar1000", &|_| {}, &["no data at `cifar1000`"]);
    refused(train, &|_| {}, &["neither a folder nor"]);
    for (depth, expected) in [(100_000, "CIFAR's dictionary"), (1_000_000, "the limit is 200000")] {
        // Lists within lists, which are memoised as Python does it; tuples within tuples.
        let lists = [b"]\x94".repeat(depth), b"a".repeat(depth - 1)].concat();
        for nested in [lists, [vec![b'N'], vec![0x85; depth]].concat()] {
            let file = [b"\x80\x04", &nested[..], b"."].concat();
            refused("py", &|lab| lab.write("py/data_batch_1", &file), &[expected]);
        }
    }
    refused("py", &|lab| lab.write("py/data_batch_1", &pickle(&good, 10)[..5000]), &["cut off"]);
    for cut in [3, 50_000] {
        let cut_archive = |lab: &Lab| {
            let whole = archive(lab, "data");
            lab.write("cut.tar.gz", &whole[..whole.len() - cut]);
        };
        refused("cut.tar.gz", &cut_archive, &["cut.tar.gz", "cut off"]);
    }
    let second_set = |lab: &Lab| {
        ["train", "test"]
            .iter()
            .for_each(|it| lab.write(format!("more/{it}.bin"), records(1, 100, 0)))
    };
    refused(".", &second_set, &["different data sets"]);
}

#[test]
fn broken_image_folders_are_named_with_their_fault() {
    let refused = |damage: &dyn Fn(&Lab), expected: &[&str]| {
        assert_refused(with_folders(), "images", damage, expected)
    };
    refused(&|lab| lab.write("images/train/class3/bad.png", "text"), &["bad.png"]);
    refused(&|lab| lab.write("images/train/class3/phone.HEIC", "text"), &["phone.HEIC"]);
    let cut_jpeg = |lab: &Lab| {
        let name = "images/test/class3/photo.jpg";
        save(
            lab,
            name,
            RgbImage::from_fn(99, 99, |x, y| Rgb([(x * y) as u8; 3])),
            ImageFormat::Jpeg,
        );
        lab.write(name, &lab.read(name)[..2000]);
    };
    refused(&cut_jpeg, &["photo.jpg", "cut off"]);
    refused(&|lab| lab.write("images/train/cats/notes.txt", ""), &["cats is empty"]);
    refused(&|lab| lab.write("images/test/dogs/0.png", ""), &["dogs is not among the classes"]);
    refused(&|lab| lab.write("images/train/loose.png", ""), &["loose.png is in no class"]);
    refused(
        &|lab| fs::remove_dir_all(lab.path("images/test")).unwrap(),
        &["both a train/ and a test/"],
    );
}

#[test]
fn a_pickle_that_would_run_a_command_is_only_parsed() {
    let lab = Lab::with_data();
    let calls_a_shell = b"\x80\x02}(U\x04datacos\nsystem\nU\x09touch ran\x85RU\x0bfine_labels]u.";
    for name in ["python/train", "python/test", "weights.pt"] {
        lab.write(name, calls_a_shell);
    }
    lab.refuses("data info python", &["not a NumPy array"]);
    lab.refuses("eval weights.pt --data data", &["weights.pt"]);
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_download_with_the_wrong_checksum_is_not_kept() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}/", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc").unwrap();
        request
    });
    let lab = Lab::new();
    let output =
        lab.command("train --device cpu --data CIFAR-100").env("FLATLAB_MIRROR", mirror).output();
    let message = stderr_of(1, output.unwrap());
    assert!(message.contains("should be 03b5dce01913d631647c71ecec9e9cb8"), "{message}");
    assert!(server.join().unwrap()[0].starts_with("GET /cifar-100-binary.tar.gz "));
    assert_eq!(lab.json("data")["datasets"][1]["status"], "not fetched");
}
