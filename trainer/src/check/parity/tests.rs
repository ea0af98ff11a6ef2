//! Each tolerance has a planted fault that exceeds it. The CPU stands in for the device.

use flatlab_shared::data::Images;
use flatlab_shared::network::Architecture;
use flatlab_shared::recipe::Recipe;

use super::*;

const FAULTY_LAYER: &str = "layer2.0.conv2";

fn network() -> (Model, Images) {
    let architecture = Architecture::new("resnet8".parse().unwrap(), 4, 10).unwrap();
    (Model::initial(architecture, 0), synthetic_images(4, 10, 0).unwrap())
}

/// As a kernel would see it that drops the last of the 72 terms in each of one layer's sums.
fn without_a_term(model: &Model) -> Model {
    let mut tensors = model.to_state_dict();
    let kernel = &mut tensors.get_mut(&format!("{FAULTY_LAYER}.weight")).unwrap().values;
    kernel.iter_mut().skip(71).step_by(72).for_each(|weight| *weight = 0.0);
    Model::from_state_dict(tensors).unwrap()
}

#[test]
fn a_dropped_term_exceeds_every_tolerance_of_the_network_and_is_traced_to_its_layer() {
    let ((model, images), cpu) = (network(), Compute::cpu().device);
    let reference = Side { model: &model, device: &cpu, precision: Precision::F32 };
    let faulty = Side { model: &without_a_term(&model), ..reference };
    assert!(layers::logits([reference; 2], &images).unwrap().passed);
    assert!(!layers::logits([reference, faulty], &images).unwrap().passed);
    for precision in [Precision::F32, Precision::Mixed] {
        let judged = |side| layers::compare([reference, Side { precision, ..side }], &images, 0);
        for agreement in judged(reference).unwrap() {
            assert!(agreement.passed, "{agreement:?}");
        }
        for agreement in judged(faulty).unwrap() {
            assert!(!agreement.passed && agreement.worst == FAULTY_LAYER, "{agreement:?}");
        }
    }
}

#[test]
fn f16_factors_would_not_pass_for_f32() {
    let ((model, images), cpu) = (network(), Compute::cpu().device);
    let exact = Side { model: &model, device: &cpu, precision: Precision::F32 };
    let [rounded, strict] = [Precision::Mixed, Precision::F32].map(|precision| {
        layers::compare([exact, Side { precision, ..exact }], &images, 0).unwrap()
    });
    for (rounded, strict) in rounded.iter().zip(strict) {
        assert!(rounded.relative_error > strict.tolerance, "{rounded:?}");
    }
}

/// For the cases whose recipes `plant` changes, what the check makes of that change.
fn planted(plant: impl Fn(&mut Recipe)) -> Vec<Agreement> {
    let cpu = Compute::cpu().device;
    let judge = |case: steps::Case| {
        let mut faulty = case.recipe.clone();
        plant(&mut faulty);
        (faulty != case.recipe).then(|| {
            let [found, expected] =
                [&faulty, &case.recipe].map(|it| steps::take(it, &cpu).unwrap());
            case.judge(&found, &expected)
        })
    };
    steps::cases(Precision::Mixed).unwrap().into_iter().filter_map(judge).collect()
}

fn assert_caught(agreements: &[Agreement], count: usize) {
    assert_eq!(agreements.len(), count);
    assert!(agreements.iter().all(|agreement| !agreement.passed), "{agreements:#?}");
}

#[test]
fn an_update_that_is_a_hundredth_too_long_fails_every_method() {
    assert_caught(&planted(|recipe| recipe.lr *= if recipe.rho < 1.0 { 1.01 } else { 1.0 }), 13);
}

#[test]
fn so_does_an_overflow_that_goes_unnoticed() {
    assert_caught(&planted(|recipe| recipe.rho = recipe.rho.min(1e3)), 1);
}

#[test]
fn so_does_a_methods_own_term_that_is_a_twentieth_too_large() {
    let reads = |recipe: &Recipe, setting| {
        recipe.precision == Precision::F32
            && recipe.method.parse::<flatlab_shared::method::Method>().unwrap().reads(setting)
    };
    assert_caught(&planted(|it| it.lambda *= if reads(it, "lambda") { 1.05 } else { 1.0 }), 7);
    assert_caught(&planted(|it| it.rho *= if reads(it, "rho") { 1.05 } else { 1.0 }), 2);
}

#[test]
fn an_adaptive_lambda_that_stays_at_zero_shows_in_the_weights() {
    let cases = steps::cases(Precision::F32).unwrap();
    let case = cases.iter().find(|case| case.recipe.method == "fsfp-adaptive").unwrap();
    let warming_up = Recipe { epochs: 100, ..case.recipe.clone() };
    let [found, mut expected] =
        [&warming_up, &case.recipe].map(|it| steps::take(it, &Compute::cpu().device).unwrap());
    assert!(found["lambda"] == [0.0] && expected["lambda"][0] > 0.0);
    expected.retain(|name, _| name.ends_with("weight"));
    assert!(!case.judge(&found, &expected).passed);
}

#[test]
fn noise_that_is_off_by_more_than_any_rounding_changes_no_choice_of_the_probe() {
    for factor in [1.0 - 1e-4, 1.0 + 1e-4] {
        let agreements = planted(|recipe| recipe.noise *= factor);
        assert!(agreements.iter().all(|agreement| agreement.passed), "{agreements:#?}");
    }
}

#[test]
fn one_wrong_statistic_or_figure_is_named_and_a_nan_or_a_missing_one_fails() {
    let cases = steps::cases(Precision::F32).unwrap();
    let fsfp = cases.iter().find(|case| case.recipe.method == "fsfp").unwrap();
    let expected = steps::take(&fsfp.recipe, &Compute::cpu().device).unwrap();
    let faults: [fn(&mut Vec<f32>); 3] =
        [|values| values[0] *= 1.05, |values| values[0] = f32::NAN, Vec::clear];
    for name in ["bn.running_var", "train_loss", "flip_rate"] {
        for fault in faults {
            let mut found = expected.clone();
            fault(found.get_mut(name).unwrap());
            let agreement = fsfp.judge(&found, &expected);
            assert!(!agreement.passed && agreement.worst == name, "{agreement:?}");
        }
    }
}
