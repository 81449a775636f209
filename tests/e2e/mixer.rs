//! The mixer, and the plugins for sound boards.
