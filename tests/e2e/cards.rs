//! Sound cards with the quirks of real ones.
