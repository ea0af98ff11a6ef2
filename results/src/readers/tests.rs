//! Files as programs and people write them. `tests/pytorch` adds those of the real NumPy and pandas.

use std::io::{Cursor, Write};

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
        ("1.5\n2\n", "one column"),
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
fn only_probabilities_draw_a_warning() {
    let warns = |text: &str| {
        let notes = read_logits(text.as_bytes(), &Hints::default()).unwrap().notes;
        notes.iter().any(|note| note.contains("probabilities"))
    };
    assert!(warns("0.33,0.33,0.33\n0.1,0.2,0.7\n"));
    assert!(!warns("0.3,0.3,0.3\n0.1,0.2,0.7\n") && !warns("-0.5,1.5\n"));
}

#[test]
fn labels_read_the_same_however_they_were_saved() {
    let logits = Numbers::decoded(3, vec![0.0; 12]);
    for text in [
        "1\n0\n2\n1\n",
        "1,0,2,1",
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
        let labels = read_labels(text.as_bytes(), &logits, &mut Vec::new());
        assert_eq!(labels.unwrap_or_else(|it| panic!("{text:?}: {it}")), [1, 0, 2, 1], "{text:?}");
    }
    for (text, expected) in [
        ("gold,guess\n1,1\n0,2\n2,2\n1,0", "head theirs `label`"),
        ("1\n2\n", "2 labels for 4 rows"),
        ("1\n3\n2\n1", "subtract 1"),
        ("0\n0.5\n0\n0", "row 1"),
    ] {
        let message =
            read_labels(text.as_bytes(), &logits, &mut Vec::new()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let file = read_logits(b"0,1,label\n0.5,2.5,1\n1.5,0.5,0\n", &Hints::default()).unwrap();
    assert_eq!((file.labels().unwrap(), file.logits.shape()), (Some(vec![1, 0]), &[2, 2][..]));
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
    assert_eq!(values(&npy("<f16", false, "(2,)", &quadruples), &Hints::default()), [-2.5, 1.0]);
}

#[test]
fn an_archive_gives_its_logits_and_labels_or_lists_its_arrays() {
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let labels = ("labels.npy", npy("|i1", false, "(2,)", &[2, 0]));
        let bytes = npz(method, &[labels, ("outputs.npy", clean_npy())]);
        assert_eq!(values(&bytes, &Hints::default()), CLEAN);
        let file = read_logits(&bytes, &Hints::default()).unwrap();
        assert_eq!(file.labels().unwrap(), Some(vec![2, 0]));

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
    let file = read_logits(&bytes, &Hints::default()).unwrap();
    assert!(file.notes.last().unwrap().contains("`labels` is left out: it has shape [7]"));
    let refusal = read_labels(&many, &file.logits, &mut Vec::new()).unwrap_err();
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
        b"Title\n,0,1,label\n0,\"1,5\",2,1\n1,3,4,0\n".to_vec(),
        b"\"a\" \"b\"\n\"1\" 2 3\n\"2\" 4 5\n".to_vec(),
    ];
    for file in files {
        let mut refused = 0;
        for _ in 0..1000 {
            let mut bytes = file.clone();
            for _ in 0..rng.random_range(1..4) {
                let (to, from) = (rng.random_range(0..file.len()), rng.random_range(0..file.len()));
                bytes[to] = if rng.random() { file[from] } else { rng.random() };
            }
            bytes.truncate(rng.random_range(0..4 * file.len()));
            refused += usize::from(read_logits(&bytes, &Hints::default()).is_err());
            let _ = read_labels(&bytes, &Numbers::decoded(2, vec![0.0; 4]), &mut Vec::new());
        }
        assert!(refused > 100);
    }
}

fn columns(text: &str) -> flatlab_shared::Result<Vec<Vec<f64>>> {
    let runs = read_columns(text.as_bytes(), &Hints::default())?.runs;
    Ok(runs.into_iter().map(|it| it.losses).collect())
}

#[test]
fn series_as_people_save_them_read_as_clean_ones() {
    for text in [
        "run0,run1\n1.5,2.5\n0.25,0.5\n0.125,0.75\n",
        "a,b\n-,-\n1.5,2.5\n0.25,0.5\n0.125,0.75\n",
        "1.5 2.5\n0.25 0.5\n0.125 0.75",
        "\u{feff}Test loss;;\r\n;;\r\nEpoch;loss;y\r\n1;1,5;2,5\r\n;;\r\n2;0,25;0,5\r\n3;0,125;0,75\r\nMean;0,625;1,25\r\n",
        ",0,1\n0,1.5,2.5\n1,0.25,0.5\n2,0.125,0.75\n",
        "Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss\n0,1.5,1.5,1.5,2.5\n1,0.25,0.25,0.25,0.5\n2,0.125,0.125,0.125,0.75\n",
        "batches\ta\tb\tmean\n100\t1.5\t2.5\t2\n200\t0.25\t0.5\t0.375\n300\t0.125\t0.75\t0.4375\n",
    ] {
        assert_eq!(columns(text).unwrap(), [[1.5, 0.25, 0.125], [2.5, 0.5, 0.75]], "{text}");
    }
    assert_eq!(columns("epoch,loss\n0,1.5\n1,0.5\n").unwrap(), [[1.5, 0.5]]);
}

#[test]
fn a_series_may_end_early_but_has_no_gaps_and_never_starts_again() {
    let found = columns("a,b,c\n1.5,2.5,3.5\n,0.5,nan\n,0.75\n").unwrap();
    assert_eq!(found, [&[1.5][..], &[2.5, 0.5, 0.75], &[3.5]]);
    for (text, expected) in [
        ("a,b\n1.5,2.5\n,0.5\n0.25,0.75\n", "`a` has no value at line 3"),
        ("a,b\n1.5,2.5\n0.5,inf\n", "`b` is infinite at line 3"),
        ("run,epoch,loss\na,0,1.5\na,1,0.5\nb,0,2.5\nb,1,0.7\n", "do not rise at line 4"),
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
fn only_names_of_runs_or_losses_tell_series_from_logits() {
    let is_series = |header: &str| names_runs(format!("{header}\n1,0.5,0.25\n").as_bytes());
    assert!(["epoch,run0,Run 1", ",seed_3,test loss b"].into_iter().all(is_series));
    assert!(
        !["label,run,walk", "loss,cat,dog", "t,train_loss,val_loss", "0,1,2"]
            .into_iter()
            .any(is_series)
    );
}
