//! Rules and background work: their cost, their failures, and their end.
