//! Reads the FlatBuffers that a `.tflite` file is made of. Every offset is checked.

use crate::error::Cause::Damaged;
use crate::error::Result;

/// A record whose fields have numbers. A field may be left out.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a [u8],
    start: usize,
}

fn bytes_at<const N: usize>(file: &[u8], at: usize) -> Option<[u8; N]> {
    file.get(at..)?.first_chunk().copied()
}

fn unsigned_at(file: &[u8], at: usize) -> Result<usize> {
    let bytes = bytes_at(file, at).ok_or(Damaged)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}

/// Where the offset at `at` points.
fn follow(file: &[u8], at: usize) -> Result<usize> {
    at.checked_add(unsigned_at(file, at)?).ok_or(Damaged)
}

impl<'a> Table<'a> {
    pub fn root(file: &'a [u8]) -> Result<Self> {
        Self::pointed_to(file, 0)
    }

    fn pointed_to(file: &'a [u8], at: usize) -> Result<Self> {
        let start = follow(file, at)?;
        Ok(Self { file, start })
    }

    /// Where a field is, unless it was left out.
    fn locate(self, field: usize) -> Option<usize> {
        let distance = i32::from_le_bytes(bytes_at(self.file, self.start)?);
        let vtable_start = self
            .start
            .checked_add_signed(distance.checked_neg()? as isize)?;
        let vtable_length = u16::from_le_bytes(bytes_at(self.file, vtable_start)?);
        let vtable = self.file[vtable_start..].get(..vtable_length.into())?;

        let offset = u16::from_le_bytes(bytes_at(vtable, 4 + 2 * field)?);
        (offset != 0).then_some(self.start + usize::from(offset))
    }

    /// A field of one byte, which is zero if it was left out.
    pub fn byte(self, field: usize) -> u8 {
        let bytes = self.locate(field).and_then(|at| bytes_at(self.file, at));
        bytes.map_or(0, u8::from_le_bytes)
    }

    /// A field of 32 bits, which is zero if it was left out.
    pub fn integer(self, field: usize) -> i32 {
        let bytes = self.locate(field).and_then(|at| bytes_at(self.file, at));
        bytes.map_or(0, i32::from_le_bytes)
    }

    pub fn table(self, field: usize) -> Result<Option<Self>> {
        let at = self.locate(field);
        at.map(|at| Self::pointed_to(self.file, at)).transpose()
    }

    /// Where a vector's items begin, and the items, each `N` bytes wide.
    fn vector<const N: usize>(self, field: usize) -> Result<(usize, &'a [[u8; N]])> {
        let Some(at) = self.locate(field) else {
            return Ok((0, &[]));
        };
        let start = follow(self.file, at)?;
        let length = unsigned_at(self.file, start)?;
        let (items, _) = self.file[start + 4..].as_chunks();
        Ok((start + 4, items.get(..length).ok_or(Damaged)?))
    }

    /// A vector's items, each `N` bytes wide. One that was left out is empty.
    pub fn items<const N: usize>(self, field: usize) -> Result<&'a [[u8; N]]> {
        Ok(self.vector(field)?.1)
    }

    pub fn bytes(self, field: usize) -> Result<&'a [u8]> {
        Ok(self.items::<1>(field)?.as_flattened())
    }

    pub fn integers(self, field: usize) -> Result<Vec<i32>> {
        let items = self.items(field)?;
        Ok(items.iter().copied().map(i32::from_le_bytes).collect())
    }

    /// One of a vector of tables.
    pub fn child(self, field: usize, index: i32) -> Result<Self> {
        let (first, offsets) = self.vector::<4>(field)?;
        match usize::try_from(index) {
            Ok(index) if index < offsets.len() => Self::pointed_to(self.file, first + 4 * index),
            _ => Err(Damaged),
        }
    }
}
