//! Small models, one for each thing that a published model may do.

use std::path::PathBuf;

use micro_wake_word::{LoadError, Model, STEP};
use tempfile::TempDir;

use crate::writer::{Op, Type, Writer};

pub const MANIFEST: &str = r#"{
  "type": "micro", "wake_word": "Test", "model": "word.tflite",
  "micro": { "probability_cutoff": 0.9, "sliding_window_size": 1, "feature_step_size": 10 }
}"#;

const FEATURE_SCALE: f32 = 26.0 / 255.0;
pub const FEATURES: Type = Type::Int8(FEATURE_SCALE, -128);
const WEIGHT_SCALE: f32 = 0.002;
/// The value of a window's first option that means no padding.
const VALID: i32 = 1;
const RELU: i32 = 1;

/// A manifest and its model, in a folder of their own.
pub struct Files(TempDir);

impl Files {
    pub fn new(manifest: &str, model: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("word.json"), manifest).unwrap();
        std::fs::write(folder.path().join("word.tflite"), model).unwrap();
        Self(folder)
    }

    pub fn manifest(&self) -> PathBuf {
        self.0.path().join("word.json")
    }

    pub fn load(&self) -> Result<Model, LoadError> {
        Model::load(&self.manifest(), None)
    }
}

pub fn scores(mut model: Model, audio: &[i16]) -> Vec<f32> {
    let steps = audio.as_chunks::<STEP>().0;
    steps.iter().filter_map(|step| model.score(step)).collect()
}

/// Bytes that look random, and are the same in every run.
pub fn scrambled_bytes(count: usize) -> Vec<u8> {
    let mut state = 1_u32;
    let next = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    (0..count).map(next).collect()
}

/// Symmetric weights, which never reach -128.
fn weights(writer: &mut Writer, shape: &[i32]) -> i32 {
    let bytes = scrambled_bytes(shape.iter().product::<i32>() as usize);
    let bytes = bytes.into_iter().map(|byte| byte | 1).collect();
    writer.constant(shape, Type::Int8(WEIGHT_SCALE, 0), bytes)
}

/// Ends a model as the published ones end: a dense layer, LOGISTIC, and an unsigned score.
pub fn finish(mut writer: Writer, input: i32, last: i32, size: i32) -> Vec<u8> {
    let weights = weights(&mut writer, &[1, size]);
    let logit = (&[1, 1][..], Type::Int8(0.25, 3));
    let logit = writer.apply(Op::FULLY_CONNECTED, &[last, weights, -1], &[], logit);
    let chance = (&[1, 1][..], Type::Int8(1.0 / 256.0, -128));
    let chance = writer.apply(Op::LOGISTIC, &[logit], &[], chance);
    let score = (&[1, 1][..], Type::Uint8(1.0 / 256.0, 0));
    let score = writer.apply(Op::QUANTIZE, &[chance], &[], score);
    writer.finish(input, score)
}

/// Scores two new frames together with the two before, which it keeps in 8 bits.
pub fn integer_state() -> Vec<u8> {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 2, 40], FEATURES);
    let zeros = writer.constant(&[1, 2, 40], FEATURES, vec![0x80; 80]);
    let state = writer.variable("state", zeros);

    let old = writer.apply(Op::READ_VARIABLE, &[state], &[], (&[1, 2, 40], FEATURES));
    let both = writer.apply(
        Op::CONCATENATION,
        &[old, input],
        &[1],
        (&[1, 4, 40], FEATURES),
    );
    writer.add(Op::ASSIGN_VARIABLE, &[state, input], &[], &[]);
    finish(writer, input, both, 160)
}

/// The same, with the state in floats that begin as `first`, and quantised again as `packed`.
pub fn float_state(first: f32, packed: Type) -> Vec<u8> {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 2, 40], FEATURES);
    let first = writer.constant(&[1, 2, 40], Type::Float32, first.to_le_bytes().repeat(80));
    let state = writer.variable("state", first);

    let floats = (&[1, 2, 40][..], Type::Float32);
    let new = writer.apply(Op::DEQUANTIZE, &[input], &[], floats);
    let old = writer.apply(Op::READ_VARIABLE, &[state], &[], floats);
    let both = writer.apply(
        Op::CONCATENATION,
        &[old, new],
        &[1],
        (&[1, 4, 40], Type::Float32),
    );
    let bounds = [[0, -2, 0], [0; 3], [1; 3]].map(|bound| writer.integers(&bound, Type::Int32));
    let kept = writer.apply(Op::SLICE, &[&[both], &bounds[..]].concat(), &[5, 7], floats);
    writer.add(Op::ASSIGN_VARIABLE, &[state, kept], &[], &[]);

    let packed = writer.apply(Op::QUANTIZE, &[both], &[], (&[1, 4, 40], packed));
    finish(writer, input, packed, 160)
}

/// Scales and shifts each band, as the normalisation in a model of version 1 does.
pub fn multiply_and_add() -> Vec<u8> {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 2, 40], FEATURES);
    let gains = writer.constant(&[40], Type::Int8(0.004, -128), scrambled_bytes(40));
    let shifts = writer.constant(&[2, 1], Type::Int8(0.03, 7), scrambled_bytes(2));

    let scaled = (&[1, 2, 40][..], Type::Int8(0.11, -120));
    let scaled = writer.apply(Op::MULTIPLY, &[input, gains], &[0], scaled);
    let shifted = (&[1, 2, 40][..], Type::Int8(0.13, -100));
    let shifted = writer.apply(Op::ADD, &[scaled, shifts], &[RELU], shifted);
    finish(writer, input, shifted, 80)
}

/// Splits the bands in two, and pools one half by its mean and the other by its maximum.
pub fn pools() -> Vec<u8> {
    let mut writer = Writer::default();
    let (input, column) = frames_as_column(&mut writer);
    let axis = writer.integers(&[-1], Type::Int32);
    let halves = [(); 2].map(|()| writer.tensor(&[1, 5, 1, 20], FEATURES));
    writer.add(Op::SPLIT, &[axis, column], &[2], &halves);

    let pooled = (&[1, 2, 1, 20][..], FEATURES);
    let options = [VALID, 1, 2, 1, 3];
    let means = writer.apply(Op::AVERAGE_POOL, &halves[..1], &options, pooled);
    let maxima = writer.apply(Op::MAX_POOL, &halves[1..], &options, pooled);
    let both = (&[1, 2, 1, 40][..], FEATURES);
    let both = writer.apply(Op::CONCATENATION, &[means, maxima], &[3], both);
    finish(writer, input, both, 80)
}

/// A dilated convolution, and then a depthwise one.
pub fn convolutions() -> Vec<u8> {
    let mut writer = Writer::default();
    let (input, column) = frames_as_column(&mut writer);

    let filter = weights(&mut writer, &[12, 2, 1, 40]);
    let biases = writer.integers(&[500; 12], Type::Bias(FEATURE_SCALE * WEIGHT_SCALE));
    let inputs = [column, filter, biases];
    let wide = (&[1, 3, 1, 12][..], Type::Int8(0.25, -128));
    let wide = writer.apply(Op::CONVOLUTION, &inputs, &[VALID, 1, 1, RELU, 1, 2], wide);

    let filter = weights(&mut writer, &[1, 3, 1, 12]);
    let biases = writer.integers(&[-90; 12], Type::Bias(0.25 * WEIGHT_SCALE));
    let inputs = [wide, filter, biases];
    let narrow = (&[1, 1, 1, 12][..], Type::Int8(0.12, 5));
    let narrow = writer.apply(Op::DEPTHWISE, &inputs, &[VALID, 1, 1, 1], narrow);
    finish(writer, input, narrow, 12)
}

/// An input of five frames, and the same in the shape that a window slides over.
pub fn frames_as_column(writer: &mut Writer) -> (i32, i32) {
    let input = writer.tensor(&[1, 5, 40], FEATURES);
    let axis = writer.integers(&[2], Type::Int32);
    let column = writer.apply(
        Op::EXPAND_DIMS,
        &[input, axis],
        &[],
        (&[1, 5, 1, 40], FEATURES),
    );
    (input, column)
}

/// Every model of this file that must load, by name.
pub fn all() -> [(&'static str, Vec<u8>); 6] {
    [
        ("integer state", integer_state()),
        ("float state", float_state(0.0, FEATURES)),
        (
            "float state, rescaled",
            float_state(3.3, Type::Int8(0.173, -90)),
        ),
        ("multiply and add", multiply_and_add()),
        ("pools", pools()),
        ("convolutions", convolutions()),
    ]
}
