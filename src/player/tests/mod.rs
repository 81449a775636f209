mod decoding;
mod finding;
mod parsing;
mod queue;
mod wav;
