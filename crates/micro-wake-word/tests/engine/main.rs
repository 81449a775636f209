//! Tests of the public interface, on models that the tests write and on the makers' own.

#![allow(clippy::unwrap_used)]

mod loading;
mod makers;
mod models;
mod scoring;
mod writer;
