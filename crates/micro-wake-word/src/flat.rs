//! Reads the FlatBuffers that a `.tflite` file is made of. Every offset is checked, and `None` means a damaged file.

#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a [u8],
    start: usize,
}

fn bytes_at<const N: usize>(file: &[u8], at: usize) -> Option<[u8; N]> {
    file.get(at..)?.first_chunk().copied()
}

fn follow(file: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::from_le_bytes(bytes_at(file, at)?) as usize)
}

impl<'a> Table<'a> {
    pub fn root(file: &'a [u8]) -> Option<Self> {
        Some(Self {
            file,
            start: follow(file, 0)?,
        })
    }

    /// Where a field is, unless it was left out.
    fn locate(self, field: usize) -> Option<usize> {
        let back = i32::from_le_bytes(bytes_at(self.file, self.start)?);
        let index = self.file.get(
            self.start
                .checked_add_signed(back.checked_neg()? as isize)?..,
        )?;
        let index = index.get(..u16::from_le_bytes(bytes_at(index, 0)?).into())?;
        let offset = u16::from_le_bytes(bytes_at(index, 4 + 2 * field)?);
        (offset != 0).then_some(self.start + usize::from(offset))
    }

    pub fn byte(self, field: usize) -> u8 {
        self.locate(field)
            .and_then(|at| self.file.get(at).copied())
            .unwrap_or(0)
    }

    pub fn integer(self, field: usize) -> Option<i32> {
        bytes_at(self.file, self.locate(field)?).map(i32::from_le_bytes)
    }

    pub fn table(self, field: usize) -> Option<Self> {
        Some(Self {
            file: self.file,
            start: follow(self.file, self.locate(field)?)?,
        })
    }

    /// Where a vector's items begin, and the items, each `N` bytes wide.
    fn vector<const N: usize>(self, field: usize) -> Option<(usize, &'a [[u8; N]])> {
        let Some(at) = self.locate(field) else {
            return Some((0, &[]));
        };
        let at = follow(self.file, at)?;
        let length = u32::from_le_bytes(bytes_at(self.file, at)?) as usize;
        Some((
            at + 4,
            self.file.get(at + 4..)?.as_chunks().0.get(..length)?,
        ))
    }

    pub fn items<const N: usize>(self, field: usize) -> Option<&'a [[u8; N]]> {
        Some(self.vector(field)?.1)
    }

    pub fn bytes(self, field: usize) -> Option<&'a [u8]> {
        Some(self.items::<1>(field)?.as_flattened())
    }

    pub fn integers(self, field: usize) -> Option<Vec<i32>> {
        Some(
            self.items(field)?
                .iter()
                .copied()
                .map(i32::from_le_bytes)
                .collect(),
        )
    }

    /// One of a vector of tables.
    pub fn child(self, field: usize, index: i32) -> Option<Self> {
        let ((first, offsets), index) = (self.vector::<4>(field)?, usize::try_from(index).ok()?);
        offsets.get(index)?;
        Some(Self {
            file: self.file,
            start: follow(self.file, first + 4 * index)?,
        })
    }
}
