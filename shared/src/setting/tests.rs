use super::*;

crate::settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Inner {
        /// Some seeds
        seeds: Vec<u64> = vec![0, 1], limit(Limit::SEED);
        /// Kept out
        span: f64 = 1.0;
    }
}

crate::settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Outer under "Outer" {
        /// Examples
        /// per step
        batch_size: usize = 128, count(1, 512);
        /// Keep the order
        shuffle: bool = true, under("Data");
        /// A rate [default: found]
        lr: Option<f64> = None, limit(Limit::POSITIVE), requires("every");
        /// How often
        every: Option<u32> = None;
    }
    with {
        inner: Inner, except ["span"];
    }
}

#[test]
fn keys_help_and_headings_follow_from_the_declaration() {
    let settings = Outer::default().settings();
    let told: Vec<_> = settings.iter().map(|it| (&*it.key, &*it.help, it.heading)).collect();
    let expected = [
        ("batch-size", "Examples per step [default: 128]", Some("Outer")),
        ("no-shuffle", "Keep the order", Some("Data")),
        ("lr", "A rate [default: found]", Some("Outer")),
        ("every", "How often", Some("Outer")),
        ("seeds", "Some seeds [default: 0,1]", Some("Outer")),
    ];
    assert_eq!(told, expected);
}

#[test]
fn typed_values_reach_their_fields_and_come_back_as_arguments() {
    let typed = [("no-shuffle", "true"), ("seeds", "3,4"), ("every", "2")];
    let chosen = Outer::default().with(typed).unwrap();
    assert_eq!(
        (chosen.shuffle, &chosen.inner.seeds[..], chosen.every),
        (false, &[3, 4][..], Some(2))
    );
    assert_eq!(
        chosen.arguments(),
        ["--batch-size=128", "--no-shuffle", "--every=2", "--seeds=3,4"]
    );

    let overrides = Overrides::<Outer>::default().with(typed).unwrap();
    assert_eq!(overrides.arguments(), ["--no-shuffle", "--every=2", "--seeds=3,4"]);
    assert_eq!(Outer::default().with(overrides.texts()).unwrap(), chosen);
}

#[test]
fn a_refusal_names_the_setting_and_the_cause() {
    for (key, text, expected) in [
        ("batch-size", "513", "batch-size must be from 1 to 512, not 513"),
        ("batch-size", "1.5", "`batch-size` cannot be `1.5`: invalid digit found in string"),
        ("lr", "1e39", "lr must be a finite number above 0, not 1e39"),
        ("lr", "NaN", "lr must be a finite number above 0, not NaN"),
        ("lr", "0.1", "`every` must be set too"),
        ("no-shuffle", "yes", "`no-shuffle` cannot be `yes`: it is true or false"),
        ("seeds", "1,9223372036854775808", "not 9223372036854775808"),
        ("span", "2", "there is no setting `span`"),
    ] {
        let refusal = Outer::default().with([(key, text)]).and_then(|it| it.check()).unwrap_err();
        assert!(refusal.to_string().ends_with(expected), "{refusal}");
    }
}
