mod memory;
mod mixing;
mod rig;
