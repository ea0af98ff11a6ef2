//! Files as programs and people write them. `tests/pytorch` adds those of the real NumPy and pandas.

use std::io::{Cursor, Write};

use flatlab_shared::metrics::UNLABELLED;
use flatlab_shared::numbers::Numbers;
use flatlab_shared::random::{Purpose, Stream};
use rand::RngExt;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::*;

const CLEAN: [f64; 6] = [2.0, 1.9, -0.25, 0.5, 1234.5, 0.95];

fn values(bytes: &[u8], hints: &Hints) -> Vec<f64> {
    let file = read_logits(bytes, hints);
    let file = file.unwrap_or_else(|it| panic!("{it}: {}", String::from_utf8_lossy(bytes)));
    file.logits.rows(0..file.logits.row_count())
}

fn refusal(bytes: &[u8]) -> String {
    read_logits(bytes, &Hints::default()).map(|it| it.logits).unwrap_err().to_string()
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()
}

fn clean_npy() -> Vec<u8> {
    npy("<f8", false, "(2, 3)", &CLEAN.map(f64::to_le_bytes).concat())
}

fn npz(method: CompressionMethod, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    for text in [
        "2,1.9,-0.25\n0.5,1234.5,0.95",
        "\u{feff}2, 1.9, -0.25,\r\n\r\n0.5, 1234.5, 0.95,\r\n,,,\r\n",
        "2\t1.9\t-0.25\r0.5\t1234.5\t0.95\r",
        "  2.0   1.9\t-2.5e-01\n 0.5 1.2345E+03  0.95\n",
        "# a b c\n2 1.9 -0.25\n0.5 1234.5 0.95\n# the end\n",
        "sep=;\n2;1,9;−0,25\n0,5;1.234,5;0,95\n",
        "2 1,9 -0,25\n0,5 1234,5 0,95\n",
        "2;1,9;-0,25\n0,5;1\u{a0}234,5;95%\n",
        "\"2\",\"1,9\",\"-0,25\"\n\"0,5\",\"1234,5\",\"0,95\"\n",
        "2,1.9,-0.25\n0.5,\"1,234.5\",0.95\n",
        "Logits, second try\n\na;b;c\n2;1,9;-0,25\n0,5;1234,5;0,95\n",
        "2026 results\nRows,2\n\n,a,b,c\n,2,1.9,-0.25\n,0.5,1234.5,0.95\n",
        "a,b,c\n2,1.9,-0.25\na,b,c\n0.5,1234.5,0.95\nTotal,1236.4,0.7\nSource: our own\n",
        "2026\na,b,c\n2,1.9,-0.25\n0.5,1234.5,0.95\n",
        "1,2,3\n2.0,1.9,-0.25\n0.5,1234.5,0.95\n",
        "en,id,loss\n2,1.9,-0.25\n0.5,1234.5,0.95\n",
        "#1,2,1.9,-0.25\n#2,0.5,1234.5,0.95\n",
        "a,b,c,label\n# from run 3\n2,1.9,-0.25,1\n0.5,1234.5,0.95,0\n",
        "file,a,b,c\nx.png,2,1.9,-0.25\ny.png,0.5,1234.5,0.95\nTotal,2.5,1236.4,0.7\n",
        "average,2,1.9,-0.25\ngood,0.5,1234.5,0.95\n",
        "id,c2,c0,c1\n,-,-,-\n,-0.25,2,1.9\n,0.95,0.5,1234.5\n",
        "2,0 1,9 -0,25\n0,5 1234,5 0,95\n",
        // pandas, with and without its header and index.
        ",0,1,2\n0,2.0,1.9,-0.25\n1,0.5,1234.5,0.95\n",
        ",0,1,2\n7,2.0,1.9,-0.25\n3,0.5,1234.5,0.95\n",
        "0,1,2\n2.0,1.9,-0.25\n0.5,1234.5,0.95\n",
        "0,2.0,1.9,-0.25\n1,0.5,1234.5,0.95\n",
        "file,0,1,2,pred\na.png,2.0,1.9,-0.25,0\nb.png,0.5,1234.5,0.95,1\n",
        // R's write.csv, write.csv2 and write.table.
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",2,1.9,-0.25\n\"2\",0.5,1234.5,0.95\n",
        "\"\";\"V1\";\"V2\";\"V3\"\n\"1\";2;1,9;-0,25\n\"2\";0,5;1234,5;0,95\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 2 1.9 -0.25\n\"2\" 0.5 1234.5 0.95\n",
    ] {
        assert_eq!(values(text.as_bytes(), &Hints::default()), CLEAN, "{text}");
    }
    let utf16 = "\u{feff}a\tb\tc\r\n2\t1.9\t-0.25\r\n0.5\t1234.5\t0.95\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    assert_eq!(values(&utf16, &Hints::default()), CLEAN);
    assert_eq!(values(b"1,234;2,000\n3,125;4,500", &Hints::default()), [1.234, 2.0, 3.125, 4.5]);
}

#[test]
fn flaws_are_refused_with_their_place() {
    for (text, expected) in [
        ("a,b\n\n1.5,2\n\n3,nan\n", "row 1, column 1 (line 5) is NaN"),
        ("a,b\r\n1.5,2\r\n\r\n,4\r\n", "row 1, column 0 (line 4) is NaN or missing"),
        ("NA,NA\n1.5,2\n", "row 0, column 0"),
        ("a,b,c\n1.5,2,\n3,4,\n", "row 0, column 2"),
        ("1.5,2\n3,4,5\n6,7,8\n", "row 0, column 2"),
        ("1.5,2\n3,4\n6,7,8\n", "line 3 has 3 cells"),
        ("1.5,x,2\n3,4,5\n6,7,8\n", "line 1 has `x`"),
        ("1.5,2\noops\n3,4\n", "line 2 has text"),
        ("1.5,2\n#NUM!,4\n5,6\n", "row 1, column 0 (line 2)"),
        ("[0.1, 0.2, 0.3, 0.4]\n[0.5, 0.6, 0.7, 0.8]\n", "brackets"),
        ("3,5,8\n0.1,0.2,0.3\n", "--header"),
        ("1.5,inf\n", "+inf"),
        ("1.5,2\n-inf,-Inf\n", "row 1 (line 2) is -inf throughout"),
        ("1\n2\n", "one column"),
        ("a,b\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("1.234;1,234\n", "decimal mark is unclear"),
        ("0,1,2\n5,3,4\n", "--header"),
        ("1,5,2\n2,7,1\n3,3,3\n4,0,1\n", "--index"),
        ("\x1f\u{8b}\0\0", "not text"),
    ] {
        let message = refusal(text.as_bytes());
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn hints_settle_what_is_ambiguous() {
    let hints = |header, index| Hints { header, index, ..Hints::default() };
    assert_eq!(values(b"0,1\n5,3\n", &hints(Some(true), None)), [5.0, 3.0]);
    assert_eq!(values(b"0,1\n5,3\n", &hints(Some(false), None)), [0.0, 1.0, 5.0, 3.0]);
    assert_eq!(values(b"a,b\n5,3\n", &hints(Some(true), None)), [5.0, 3.0]);
    assert_eq!(values(b"9,5,3\n", &hints(None, Some(true))), [5.0, 3.0]);
}

#[test]
fn probabilities_are_probed_by_their_logarithms_unless_rounding_lost_some() {
    let logs = [0.5, 0.25, 0.25, 0.1, 0.2, 0.7].map(libm::log);
    assert_eq!(values(b"0.5,0.25,0.25\n0.1,0.2,0.7\n", &Hints::default()), logs);
    assert_eq!(values(b"a,b,c\n50%,25%,25%\n10%,20%,70%\n", &Hints::default()), logs);
    assert_eq!(
        values(b"a,b\n50,50\n20,80\n", &Hints::default()),
        [50.0, 50.0, 20.0, 80.0].map(libm::log)
    );
    assert!(refusal(b"0.99,0.01,0.00\n0.1,0.2,0.7\n").contains("rounding"));
    assert_eq!(values(b"1.0,1e-44,0.0\n", &Hints::default())[2], f64::NEG_INFINITY);
    // A sigmoid for each class, or logits that happen to be small.
    let unclear = "0.9,0.8,0.1,0.3\n".repeat(10);
    assert!(refusal(unclear.as_bytes()).contains("--probabilities"));
    let hints = Hints { probabilities: Some(false), ..Hints::default() };
    assert_eq!(values(unclear.as_bytes(), &hints)[..2], [0.9, 0.8]);
}

#[test]
fn a_binary_classifiers_one_output_is_that_of_class_1() {
    for text in [
        "logit,prob,label\n1.5,0.82,1\n-0.5,0.38,0\n",
        "y_score,y_true\n1.5,True\n-0.5,False\n",
        "score,p_yes\n1.5,0.82\n-0.5,0.38\n",
        "1.5\n-0.5\n",
    ] {
        assert_eq!(values(text.as_bytes(), &Hints::default()), [0.0, 1.5, 0.0, -0.5], "{text}");
    }
    assert_eq!(
        values(b"id,prob\na,0.75\nb,0.5\n", &Hints::default()),
        [0.25, 0.75, 0.5, 0.5].map(libm::log)
    );
    assert!(refusal(b"id,prob_0\na,0.75\nb,0.5\n").contains("class 0 or of class 1"));
    let flat = npy("<f8", false, "(2,)", &[1.5, -0.5].map(f64::to_le_bytes).concat());
    assert!(refusal(&flat).contains("--probabilities"));
    assert_eq!(
        values(&flat, &Hints { has_labels: true, ..Hints::default() }),
        [0.0, 1.5, 0.0, -0.5]
    );
}

#[test]
fn a_runs_name_has_its_seed_at_either_end() {
    for name in ["sam-seed2", "sam_s2", "Seed2_sam"] {
        assert_eq!(names::method_and_seed(name), ("sam", Some(2)), "{name}");
    }
}

#[test]
fn what_stands_beside_the_logits_is_no_class() {
    let table = |header: &str, row: fn(usize) -> String| {
        (0..12).fold(format!("{header}\n"), |text, n| {
            text + &row(n).replace('Z', &format!("{0}.5,-{0}.25,0.{0}1", n * 5 % 7)) + "\n"
        })
    };
    let clean = values(table("", |_| "Z".into()).as_bytes(), &Hints::default());
    for text in [
        table("", |n| format!("{},Z", n * 5 % 12)),
        table("Wall time,step,a,b,c,confidence", |n| format!("170000000{n}.5,{n},Z,0.9")),
        table("image_id,logit0,logit1,logit2,prob0,prob1,prob2,age", |n| {
            format!("{},Z,0.5,0.25,0.25,3.5", n * 7)
        }),
    ] {
        assert_eq!(values(text.as_bytes(), &Hints::default()), clean, "{text}");
    }
    for (text, expected) in [
        (table("", |n| format!("Z,{}", n % 3)), "column 3 is not like"),
        (table("", |n| format!("17000000{n:02}.5,Z")), "column 0 is not like"),
        (table("c0,c1,c2,weight", |_| "Z,0.5".into()), "column `weight` is not like"),
        (
            table("Wall time,Step,Value", |n| format!("17000000{n:02}.5,{n},0.{n}5")),
            "a log of training",
        ),
        (table("epoch,train_loss,val_loss,val_acc", |n| format!("{n},Z")), "a log of training"),
    ] {
        assert!(refusal(text.as_bytes()).contains(expected), "{text}");
    }
    let one_hot = "z0,z1,z2,y0,y1,y2\n".to_owned()
        + &"2.5,-1.5,-3.5,1,0,0\n-2.5,3.5,0.5,0,1,0\n0.5,-0.5,2.5,0,0,1\n".repeat(10);
    assert!(refusal(one_hot.as_bytes()).contains("`y0`, `y1`, `y2` stay from 0 to 1"));
    let hints = Hints { label: Some("3".into()), ..Hints::default() };
    let text = table("", |n| format!("Z,{}", n % 3));
    assert_eq!(read_logits(text.as_bytes(), &hints).unwrap().labels.unwrap()[..4], [0, 1, 2, 0]);
}

fn labels(
    logits: &str,
    labels: impl AsRef<[u8]>,
    by_id: Option<bool>,
) -> flatlab_shared::Result<Vec<u32>> {
    let hints = Hints { has_labels: true, by_id, ..Hints::default() };
    let mut file = read_logits(logits.as_bytes(), &hints)?;
    file.read_labels(labels.as_ref(), &hints).map(|()| file.labels.unwrap())
}

#[test]
fn labels_read_the_same_however_they_were_saved() {
    let logits = format!("cat,dog,fox\n{}", "0.5,1.5,2.5\n".repeat(4));
    for text in [
        "1\n0\n2\n1\n",
        "1,0,2,1",
        "label\ndog\ncat\nFox\ndog\n",
        "file,label\na,dog\nb,cat\nc,fox\nd,dog\n",
        "1.0e+00\n0.0e+00\n2.0e+00\n1.0e+00\n",
        "label\n1,0\n0,0\n2,0\n1,0\n",
        "Label\n1\n0\n2\n1\n",
        "0\n1\n0\n2\n1\n",
        ",0\n0,1\n1,0\n2,2\n3,1\n",
        "0,1\n1,0\n2,2\n3,1\n",
        "\"\",\"x\"\n\"1\",1\n\"2\",0\n\"3\",2\n\"4\",1\n",
        "\"x\"\n\"1\" 1\n\"2\" 0\n\"3\" 2\n\"4\" 1\n",
        "file;score;target\na;0,5;1\nb;0,5;0\nc;0,5;2\nd;0,5;1\n",
    ] {
        let found = labels(&logits, text, None);
        assert_eq!(found.unwrap_or_else(|it| panic!("{text:?}: {it}")), [1, 0, 2, 1], "{text:?}");
    }
    for (text, expected) in [
        ("gold,guess\n1,1\n0,2\n2,2\n1,0", "--label-column"),
        ("1\n2\n", "2 labels for 4 rows"),
        ("1\n3\n2\n1", "subtract 1"),
        ("0\n0.5\n0\n0", "row 1"),
        ("label\ncat\nowl\ncat\ncat", "`owl`"),
    ] {
        let message = labels(&logits, text, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(
        labels(&logits, "id,y\na,1\nb,-100\nc,NaN\nd,0", None).unwrap(),
        [1, UNLABELLED, UNLABELLED, 0]
    );
    assert_eq!(
        labels("p_cat,p_dog\n0.25,0.75\n0.5,0.5\n", "label\ndog\ncat\n", None).unwrap(),
        [1, 0]
    );
    let file = read_logits(b"0,1,label\n0.5,2.5,1\n1.5,0.5,0\n", &Hints::default()).unwrap();
    assert_eq!((file.labels, file.logits.shape()), (Some(vec![1, 0]), &[2, 2][..]));
}

#[test]
fn labels_meet_their_logits_by_id_where_both_have_one() {
    let logits = |name: &str, ids: [&str; 3]| {
        format!("{name},a,b,c\n{}", ids.map(|it| format!("{it},0.5,1.5,2.5\n")).concat())
    };
    let (named, long) = (
        logits("id", ["x", "y", "z"]),
        ["1", "2", "3"].map(|it| format!("900000000000000000{it}")),
    );
    for (logits, text) in [
        (named.clone(), "id,label\nz,2\nw,1\nx,0\ny,1".into()),
        (named.clone(), ",file,target\n0,z,2\n1,x,0\n2,y,1".into()),
        (named.clone(), ",label\n0,0\n1,1\n2,2".into()),
        (logits("", ["7", "3", "5"]), ",label\n3,1\n5,2\n7,0".into()),
        (
            logits("id", long.each_ref().map(String::as_str)),
            format!("id,y\n{},2\n{},0\n{},1", long[2], long[0], long[1]),
        ),
    ] {
        assert_eq!(labels(&logits, &text, None).unwrap(), [0, 1, 2], "{text}");
    }
    let (numbered, sorted) = (logits("", ["0", "1", "2"]), ",label\n2,0\n0,1\n1,2");
    for (logits, text, expected) in [
        (&named, "id,label\nx,0\ny,1\nw,2", "no label for the id `z`"),
        (&named, "id,label\nx,0\ny,1\nz,2\nx,1", "`x` has two labels"),
        (&numbered, sorted, "--by-id"),
    ] {
        assert!(labels(logits, text, None).unwrap_err().to_string().contains(expected), "{text}");
    }
    assert_eq!(
        [true, false].map(|it| labels(&numbered, sorted, Some(it)).unwrap()),
        [[1, 2, 0], [0, 1, 2]]
    );
}

#[test]
fn arrays_read_alike_in_either_byte_order_and_memory_order() {
    let by_column = [0, 3, 1, 4, 2, 5].map(|at| CLEAN[at].to_be_bytes()).concat();
    assert_eq!(values(&npy(">f8", true, "(2, 3)", &by_column), &Hints::default()), CLEAN);
    // Fortran's order of arange(12).reshape(2, 3, 2).
    let cube = npy("|u1", true, "(2, 3, 2)", &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    let noise = read_noise(&cube, &Numbers::decoded(2, vec![0.0; 6])).unwrap();
    assert_eq!(noise.rows(0..6), (0..12).map(f64::from).collect::<Vec<_>>());
    // -2.5 and 1 in IEEE's binary128, which NumPy writes on ARM.
    let quadruples = [0xc000_4000u128 << 96, 0x3fff << 112].map(u128::to_le_bytes).concat();
    assert_eq!(values(&npy("<f16", false, "(1, 2)", &quadruples), &Hints::default()), [-2.5, 1.0]);
}

#[test]
fn an_archive_gives_its_logits_and_labels_or_lists_its_arrays() {
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let labels = ("labels.npy", npy("|i1", false, "(2,)", &[2, 0]));
        let bytes = npz(method, &[labels, ("outputs.npy", clean_npy())]);
        assert_eq!(values(&bytes, &Hints::default()), CLEAN);
        let file = read_logits(&bytes, &Hints::default()).unwrap();
        assert_eq!(file.labels, Some(vec![2, 0]));

        let bytes = npz(method, &[("a.npy", clean_npy()), ("b.npy", clean_npy())]);
        assert!(refusal(&bytes).contains("`a` [2, 3], `b` [2, 3]"));
        assert_eq!(values(&bytes, &Hints { key: Some("b".into()), ..Hints::default() }), CLEAN);
    }
}

#[test]
fn python_2s_long_integers_are_lengths_like_any_other() {
    let bytes = npy("<f8", false, "(2L, 3L)", &CLEAN.map(f64::to_le_bytes).concat());
    assert_eq!(values(&bytes, &Hints::default()), CLEAN);
}

#[test]
fn labels_that_outnumber_the_logits_are_not_decoded() {
    let many = npy("|u1", false, "(7,)", &[0; 7]);
    let entries = [("logits.npy", clean_npy()), ("labels.npy", many.clone())];
    let bytes = npz(CompressionMethod::Deflated, &entries);
    assert!(refusal(&bytes).contains("`labels` has shape [7]"));
    let refusal = labels("0.5,1.5\n2.5,0.5", &many, None).unwrap_err();
    assert!(refusal.to_string().contains("need 2 labels"));
}

#[test]
fn absurd_claims_are_refused_before_anything_is_allocated() {
    let huge = "(1000000000000, 1000000)";
    assert!(refusal(&npy("<f4", false, huge, &[0; 8])).contains("cannot hold"));
    assert!(refusal(&npy("<f4", false, "(0, 1000000000000)", &[])).contains("empty"));
    assert!(refusal(&npy("<f4", false, &"(".repeat(5000), &[])).contains("records"));
    assert!(refusal(&npy("|O", false, "(2,)", &[])).contains("pickled"));
    assert!(refusal(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{").contains("cut off"));
    assert!(refusal(&[clean_npy(), clean_npy()].concat()).contains("several arrays"));

    // An entry that says it inflates to nearly 4 GiB, around a header that says otherwise.
    let mut bytes =
        npz(CompressionMethod::Deflated, &[("a.npy", npy("<f4", false, huge, &[0; 20_000]))]);
    let directory = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    bytes[directory + 24..directory + 28].copy_from_slice(&0xffff_0000u32.to_le_bytes());
    assert!(refusal(&bytes).contains("cannot hold"));
}

#[test]
fn damage_anywhere_gets_an_error_or_a_result_but_never_a_panic() {
    let mut rng = Stream::new(0, Purpose::ProbeNoise, 0).rng();
    let files = [
        clean_npy(),
        npz(CompressionMethod::Stored, &[("a.npy", clean_npy())]),
        npz(CompressionMethod::Deflated, &[("a.npy", clean_npy())]),
        b"method,seed,epoch,lr,acc\nsgd,0,0,1,5%\nsgd,0,1,2,6%\nsam,0,0,,nan\nMean,,,,7\n".to_vec(),
        b"Title\n,0,1,label\n0,\"1,5\",2,1\n1,3,4,0\n".to_vec(),
        b"\"a\" \"b\"\n\"1\" 2 3\n\"2\" 4 5\n".to_vec(),
    ];
    for file in files {
        let mut refused = 0;
        for _ in 0..300 {
            let mut bytes = file.clone();
            for _ in 0..rng.random_range(1..4) {
                let (to, from) = (rng.random_range(0..file.len()), rng.random_range(0..file.len()));
                bytes[to] = if rng.random() { file[from] } else { rng.random() };
            }
            bytes.truncate(rng.random_range(0..4 * file.len()));
            refused += usize::from(read_logits(&bytes, &Hints::default()).is_err());
            let _ = labels("0.5,1.5\n2.5,0.5", &bytes, None);
            let _ =
                (read_series(&bytes, &Hints::default()), read_examples(&bytes, &Hints::default()));
            let _ = (
                read_runs(&bytes, ["a", "b"], &Hints::default()),
                Contents::of(&bytes, &Hints::default()),
            );
        }
        assert!(refused > 30);
    }
}

fn columns(text: &str) -> flatlab_shared::Result<Vec<Vec<f64>>> {
    let runs = read_series(text.as_bytes(), &Hints::default())?.runs;
    Ok(runs.into_iter().map(|it| it.losses).collect())
}

#[test]
fn series_as_people_save_them_read_as_clean_ones() {
    for text in [
        "run0,run1\n1.5,2.5\n0.25,0.5\n0.125,0.75\n",
        "a,b\n-,-\n1.5,2.5\n0.25,0.5\n0.125,0.75\n",
        "1.5 2.5\n0.25 0.5\n0.125 0.75",
        "\u{feff}Test loss;;\r\n;;\r\nEpoch;x;y\r\n1;1,5;2,5\r\n;;\r\n2;0,25;0,5\r\n3;0,125;0,75\r\nMean;0,625;1,25\r\n",
        ",0,1\n0,1.5,2.5\n1,0.25,0.5\n2,0.125,0.75\n",
        "Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss\n0,1.5,1.5,1.5,2.5\n1,0.25,0.25,0.25,0.5\n2,0.125,0.125,0.125,0.75\n",
        "run,epoch,val_loss\na,0,1.5\nb,0,2.5\na,1,0.25\nb,1,0.5\na,2,0.125\nb,2,0.75\n",
        "Relative Time (Process),lr,train_loss,val_loss_1,val_loss_2,acc\n0.5,0.1,9,1.5,2.5,0.1\n4.5,0.1,8,0.25,0.5,0.2\n8.5,0.1,7,0.125,0.75,0.3\n",
        "a,b,mean_loss,loss_std\n1.5,2.5,2,0.71\n0.25,0.5,0.375,0.18\n0.125,0.75,0.44,0.44\n",
        "fold,epoch,loss\n1,0,1.5\n1,1,0.25\n1,2,0.125\n2,0,2.5\n2,1,0.5\n2,2,0.75\n",
        "batches\ta\tb\tmean\n100\t1.5\t2.5\t2\n200\t0.25\t0.5\t0.375\n300\t0.125\t0.75\t0.4375\n",
    ] {
        assert_eq!(columns(text).unwrap(), [[1.5, 0.25, 0.125], [2.5, 0.5, 0.75]], "{text}");
    }
    for text in [
        "epoch,lr,loss,val_loss\n0,0.1,3,1.5\n1,0.01,2,0.5\n",
        "epoch,phase,loss\n0,train,3.5\n0,val,1.5\n1,train,2.5\n1,val,0.5\n",
        "top1,top5,avg_val_loss\n40.5,70.5,1.5\n60.5,90.5,0.5\n",
        "Wall time,Step,Value\n1700000000.5,0,1.5\n1700000009.5,1,0.5\n",
        "epoch,step,train_loss,val_loss\n0,4,3.5,\n0,7,,1.5\n1,9,2.5,\n1,15,,0.5\n",
    ] {
        assert_eq!(columns(text).unwrap(), [[1.5, 0.5]], "{text}");
    }
    assert_eq!(columns(&"0.5,0.25\n".repeat(12)).unwrap(), [[0.5; 12], [0.25; 12]]);
    // A clock and a learning rate without names.
    let rows: String = (0..12).map(|it| format!("{it}.5,0.01,{}.25\n", it % 3)).collect();
    assert_eq!(columns(&rows).unwrap(), [[0.25, 1.25, 2.25].repeat(4)]);
    let hints = Hints { transpose: Some(true), ..Hints::default() };
    assert_eq!(
        read_series(b"3.5,2.5,1.5\n4.5,2.5,0.5", &hints).unwrap().runs[1].losses,
        [4.5, 2.5, 0.5]
    );
}

#[test]
fn a_series_may_end_early_but_has_no_gaps_and_never_starts_again() {
    let found = columns("a,b,c\n1.5,2.5,3.5\ninf,0.5,nan\n,0.75\n").unwrap();
    assert_eq!(found, [&[1.5][..], &[2.5, 0.5, 0.75], &[3.5]]);
    for (text, expected) in [
        ("a,b\n1.5,2.5\n,0.5\n0.25,0.75\n", "`a` has no finite value at line 3"),
        ("val/box_loss,val/cls_loss\n1.5,2.5\n0.5,1.5\n", "--columns"),
        ("3.5,2.5,1.5\n4.5,2.5,0.5", "--transpose"),
        ("eta,held_out\n0.1,2.5\n0.01,1.5\n", "--columns"),
        ("method,seed,loss\nsgd,0,1.5\nsgd,1,0.5\nsam,0,2.5\nsam,1,0.7\n", "a file of its own"),
        ("epoch,loss\n0,1.5\n1,0.5\n0,2.5\n1,0.7\n", "do not rise at line 4"),
        ("opt,loss\nsgd,1.5\nsgd,0.5\nsam,2.5\nsam,0.7\n", "a file of its own"),
        (
            "sgd-s0 - loss,sgd-s1 - loss,sam-s0 - loss\n1.5,1.6,1.2\n0.5,0.6,0.4\n",
            "several methods",
        ),
        ("epoch\n0\n1\n", "no column of numbers"),
    ] {
        let message = columns(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn examples_keep_every_column_but_their_row_numbers() {
    let columns: [&[f64]; 3] = [&[1.0, 2.0, 3.0], &[0.5, 0.25, 0.75], &[1.5, 2.5, 0.5]];
    let expected = flatlab_shared::dynamics::Examples::of_columns(&columns).unwrap();
    for text in [
        "time,mean,total\n1,0.5,1.5\n2,0.25,2.5\n3,0.75,0.5\n",
        ",age,max,y\n0,1,0.5,1.5\n1,2,0.25,2.5\n2,3,0.75,0.5\n",
        "ID;x;std;label\n7;1;0,5;1,5\n3;2;0,25;2,5\n9;3;0,75;0,5\n",
    ] {
        assert_eq!(
            read_examples(text.as_bytes(), &Hints::default()).unwrap().0,
            expected,
            "{text}"
        );
    }
}

#[test]
fn headings_tell_runs_and_series_from_logits() {
    for (expected, headers) in [
        (Contents::Series, &["epoch,run0,Run 1", ",loss_3,test loss b"][..]),
        (Contents::Logits, &["label,run,walk", "loss,cat,dog", "0,1,2"]),
        (
            Contents::Runs,
            &["epoch,train_loss,val_loss", "seed,x,y", "sgd,sam,ours", "Wall time,Step,Value"],
        ),
    ] {
        for header in headers {
            let text = format!("{header}\n1.5,0.5,0.25\n");
            assert_eq!(Contents::of(text.as_bytes(), &Hints::default()), expected, "{header}");
        }
    }
}

fn xlsx(sheets: &[(&str, &str)]) -> Vec<u8> {
    let each = |part: &dyn Fn(usize, &str) -> String| {
        sheets.iter().enumerate().map(|(n, it)| part(n, it.0)).collect::<String>()
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, to: &str, what: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{kind}/{what}" Target="{to}"/>"#)
    };
    let listed = each(&|n, name| format!(r#"<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>"#));
    let links = each(&|n, name| link(n, &format!("worksheets/{name}.xml"), "worksheet"));
    let mut parts = vec![
        ("[Content_Types].xml".to_owned(), "<Types/>".to_owned()),
        (
            "_rels/.rels".into(),
            format!(
                "<Relationships>{}</Relationships>",
                link(0, "xl/workbook.xml", "officeDocument")
            ),
        ),
        (
            "xl/workbook.xml".into(),
            format!(r#"<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
    ];
    let sheet = |(name, rows): &(&str, &str)| {
        (
            format!("xl/worksheets/{name}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        )
    };
    parts.extend(sheets.iter().map(sheet));
    let parts: Vec<_> = parts.iter().map(|it| (&*it.0, it.1.clone().into_bytes())).collect();
    npz(CompressionMethod::Deflated, &parts)
}

fn ods(table: &str) -> Vec<u8> {
    let content = format!(r#"<office:document-content><table:table table:name="a">{table}"#);
    let kind = b"application/vnd.oasis.opendocument.spreadsheet".into();
    npz(
        CompressionMethod::Deflated,
        &[
            ("mimetype", kind),
            ("META-INF/manifest.xml", b"<a/>".into()),
            ("content.xml", content.into()),
        ],
    )
}

#[test]
fn a_workbook_reads_as_its_text_would() {
    let title = r#"<row r="1"><c r="A1" t="inlineStr"><is><t>My "best" logits</t></is></c></row>"#;
    let cell = |(at, value): (usize, &f64)| {
        format!(r#"<c r="{}{}"><v>{value}</v></c>"#, ["B", "C", "D"][at % 3], 3 + at / 3)
    };
    let cells: Vec<_> = CLEAN.iter().enumerate().map(cell).collect();
    let rows = format!(
        r#"{title}<row r="3">{}</row><row r="4">{}</row>"#,
        cells[..3].concat(),
        cells[3..].concat()
    );
    assert_eq!(values(&xlsx(&[("notes", title), ("a", &rows)]), &Hints::default()), CLEAN);
    let two = xlsx(&[("a", &rows.replace("1.9", "7")), ("b", &rows)]);
    assert!(refusal(&two).contains("`a`, `b`\n  Name the one to read with --sheet"));
    assert_eq!(values(&two, &Hints { sheet: Some("B".into()), ..Hints::default() }), CLEAN);

    let cell =
        |it: &f64| format!(r#"<table:table-cell office:value-type="float" office:value="{it}"/>"#);
    let row = |it: &[f64]| {
        format!("<table:table-row>{}</table:table-row>", it.iter().map(cell).collect::<String>())
    };
    // LibreOffice pads a sheet that has styles to its full size.
    let padding = r#"<table:table-row table:number-rows-repeated="1048574"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>"#;
    let rows: String = CLEAN.chunks(3).map(row).collect();
    assert_eq!(values(&ods(&format!("{rows}{padding}</table:table>")), &Hints::default()), CLEAN);
    assert!(refusal(&ods(&rows)).contains("has no end"));
}

#[test]
fn a_small_workbook_that_claims_a_vast_sheet_is_refused() {
    let filled = r#"office:value-type="float" office:value="1""#;
    for rows in [
        format!(r#"<table:table-row table:number-rows-repeated="9000"><table:table-cell table:number-columns-repeated="9000" {filled}/></table:table-row>"#),
        format!(r#"<table:table-row table:number-rows-repeated="900000"/><table:table-row><table:table-cell table:number-columns-repeated="9000"/><table:table-cell {filled}/></table:table-row>"#),
        r#"<table:table-row><table:table-cell office:value-type="string"><text:s text:c="2000000000"/></table:table-cell></table:table-row>"#.into(),
    ] {
        assert!(refusal(&ods(&(rows + "</table:table>"))).contains("limit of 256 MiB"));
    }
    assert!(
        refusal(&xlsx(&[("a", r#"<sst uniqueCount="9000000000"/>"#)])).contains("limit of 256 MiB")
    );
    let far = r#"<row r="900000000"><c r="A900000000"><v>1</v></c></row>"#;
    assert!(refusal(&xlsx(&[("a", far)])).contains("limit of 256 MiB"));
    let sparse = format!("{}\n{}", "a,".repeat(2000), "1,2\n".repeat(2000));
    assert!(refusal(sparse.as_bytes()).contains("almost empty"));
}
