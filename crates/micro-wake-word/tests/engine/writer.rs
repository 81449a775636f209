//! Writes `.tflite` files that TensorFlow Lite accepts too.

/// A value in a FlatBuffer.
#[derive(Clone)]
pub enum Node {
    /// A field of up to 32 bits. Being little-endian, it reads the same at any narrower width.
    Scalar(i32),
    /// A count of items, and their bytes.
    Vector(usize, Vec<u8>),
    /// Fields by their numbers.
    Table(Vec<(usize, Node)>),
    Tables(Vec<Node>),
}

impl Node {
    fn integers(values: &[i32]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        Self::Vector(values.len(), bytes.collect())
    }

    fn text(text: &str) -> Self {
        Self::Vector(text.len(), format!("{text}\0").into_bytes())
    }

    /// Appends it to the file, and points the offset at `from` to it.
    fn append(&self, file: &mut Vec<u8>, from: usize) {
        let start = match self {
            Self::Scalar(value) => return file[from..][..4].copy_from_slice(&value.to_le_bytes()),
            Self::Vector(count, bytes) => append_vector(file, *count, bytes),
            Self::Table(fields) => append_table(file, fields),
            Self::Tables(tables) => {
                let start = append_vector(file, tables.len(), &vec![0; 4 * tables.len()]);
                for (index, table) in tables.iter().enumerate() {
                    table.append(file, start + 4 + 4 * index);
                }
                start
            }
        };
        file[from..][..4].copy_from_slice(&((start - from) as u32).to_le_bytes());
    }
}

fn append_vector(file: &mut Vec<u8>, count: usize, bytes: &[u8]) -> usize {
    let start = (file.len() + 4).next_multiple_of(16) - 4;
    file.resize(start, 0);
    file.extend((count as u32).to_le_bytes());
    file.extend(bytes);
    start
}

/// Every table gets a slot of 4 bytes for each of 8 fields.
fn append_table(file: &mut Vec<u8>, fields: &[(usize, Node)]) -> usize {
    const VTABLE_BYTES: u16 = 20;
    const TABLE_BYTES: u16 = 36;
    let mut vtable = [VTABLE_BYTES, TABLE_BYTES, 0, 0, 0, 0, 0, 0, 0, 0];
    for (field, _) in fields {
        vtable[2 + field] = 4 + 4 * *field as u16;
    }
    file.resize(file.len().next_multiple_of(4), 0);
    file.extend(vtable.map(u16::to_le_bytes).as_flattened());

    let start = file.len();
    file.extend(i32::from(VTABLE_BYTES).to_le_bytes());
    file.resize(start + usize::from(TABLE_BYTES), 0);
    for (field, node) in fields {
        node.append(file, start + 4 + 4 * field);
    }
    start
}

/// The type of a tensor, with its scale and zero point if it is quantised.
#[derive(Clone, Copy)]
pub enum Type {
    Float32,
    Int32,
    Bias(f32),
    Int8(f32, i64),
    Uint8(f32, i64),
    Int16(f32, i64),
    Handle,
}

/// An operator's code, and the code of its type of options.
#[derive(Clone, Copy)]
pub struct Op(i32, i32);

impl Op {
    pub const ADD: Self = Self(0, 11);
    pub const AVERAGE_POOL: Self = Self(1, 5);
    pub const CONCATENATION: Self = Self(2, 10);
    pub const CONVOLUTION: Self = Self(3, 1);
    pub const DEPTHWISE: Self = Self(4, 2);
    pub const DEQUANTIZE: Self = Self(6, 0);
    pub const FULLY_CONNECTED: Self = Self(9, 8);
    pub const LOGISTIC: Self = Self(14, 0);
    pub const MAX_POOL: Self = Self(17, 5);
    pub const MULTIPLY: Self = Self(18, 21);
    pub const TANH: Self = Self(28, 0);
    pub const SLICE: Self = Self(45, 32);
    pub const SPLIT: Self = Self(49, 35);
    pub const EXPAND_DIMS: Self = Self(70, 0);
    pub const QUANTIZE: Self = Self(114, 0);
    const CALL_ONCE: Self = Self(129, 103);
    const VARIABLE_HANDLE: Self = Self(142, 111);
    pub const READ_VARIABLE: Self = Self(143, 0);
    pub const ASSIGN_VARIABLE: Self = Self(144, 0);
}

/// A model in the making. Both of its graphs get the same list of tensors.
#[derive(Default)]
pub struct Writer {
    tensors: Vec<Node>,
    buffers: Vec<Node>,
    codes: Vec<Node>,
    main: Vec<Node>,
    setup: Vec<Node>,
}

impl Writer {
    pub fn tensor(&mut self, shape: &[i32], kind: Type) -> i32 {
        self.constant(shape, kind, Vec::new())
    }

    pub fn integers(&mut self, values: &[i32], kind: Type) -> i32 {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        self.constant(&[values.len() as i32], kind, bytes.collect())
    }

    pub fn constant(&mut self, shape: &[i32], kind: Type, bytes: Vec<u8>) -> i32 {
        let (code, quantisation) = match kind {
            Type::Float32 => (0, None),
            Type::Int32 => (2, None),
            Type::Bias(scale) => (2, Some((scale, 0))),
            Type::Uint8(scale, zero) => (3, Some((scale, zero))),
            Type::Int16(scale, zero) => (7, Some((scale, zero))),
            Type::Int8(scale, zero) => (9, Some((scale, zero))),
            Type::Handle => (13, None),
        };
        let data = (!bytes.is_empty()).then_some((0, Node::Vector(bytes.len(), bytes)));
        self.buffers.push(Node::Table(data.into_iter().collect()));

        let mut fields = vec![
            (0, Node::integers(shape)),
            (1, Node::Scalar(code)),
            (2, Node::Scalar(self.buffers.len() as i32)),
        ];
        if let Some((scale, zero)) = quantisation {
            let scales = Node::Vector(1, scale.to_le_bytes().into());
            let zeros = Node::Vector(1, zero.to_le_bytes().into());
            fields.push((4, Node::Table(vec![(2, scales), (3, zeros)])));
        }
        self.tensors.push(Node::Table(fields));
        self.tensors.len() as i32 - 1
    }

    /// Adds an operator to the main graph. The options are its first fields, in order.
    pub fn add(&mut self, op: Op, inputs: &[i32], options: &[i32], outputs: &[i32]) {
        let options = options.iter().copied().map(Node::Scalar).collect();
        let operator = self.operator(op, inputs, options, outputs);
        self.main.push(operator);
    }

    /// Adds an operator with one new output, and gives that.
    pub fn apply(&mut self, op: Op, inputs: &[i32], options: &[i32], to: (&[i32], Type)) -> i32 {
        let output = self.tensor(to.0, to.1);
        self.add(op, inputs, options, &[output]);
        output
    }

    /// Adds a variable that starts as a constant, and gives its handle.
    pub fn variable(&mut self, name: &str, first_value: i32) -> i32 {
        let handle = self.tensor(&[], Type::Handle);
        let options = vec![Node::text(""), Node::text(name)];
        let open = self.operator(Op::VARIABLE_HANDLE, &[], options, &[handle]);
        let assign = self.operator(Op::ASSIGN_VARIABLE, &[handle, first_value], Vec::new(), &[]);
        self.main.push(open.clone());
        self.setup.extend([open, assign]);
        handle
    }

    fn operator(&mut self, op: Op, inputs: &[i32], options: Vec<Node>, outputs: &[i32]) -> Node {
        let narrow_code = Node::Scalar(op.0.min(127));
        self.codes
            .push(Node::Table(vec![(0, narrow_code), (3, Node::Scalar(op.0))]));

        let mut fields = vec![
            (0, Node::Scalar(self.codes.len() as i32 - 1)),
            (1, Node::integers(inputs)),
            (2, Node::integers(outputs)),
        ];
        if op.1 != 0 {
            fields.push((3, Node::Scalar(op.1)));
            fields.push((4, Node::Table(options.into_iter().enumerate().collect())));
        }
        Node::Table(fields)
    }

    pub fn finish(mut self, input: i32, output: i32) -> Vec<u8> {
        let call_once = self.operator(Op::CALL_ONCE, &[], vec![Node::Scalar(1)], &[]);
        self.main.insert(0, call_once);
        self.buffers.insert(0, Node::Table(Vec::new()));
        let graph = |inputs: &[i32], outputs: &[i32], operators| {
            Node::Table(vec![
                (0, Node::Tables(self.tensors.clone())),
                (1, Node::integers(inputs)),
                (2, Node::integers(outputs)),
                (3, Node::Tables(operators)),
            ])
        };
        let graphs = vec![
            graph(&[input], &[output], self.main),
            graph(&[], &[], self.setup),
        ];

        let model = Node::Table(vec![
            (0, Node::Scalar(3)),
            (1, Node::Tables(self.codes)),
            (2, Node::Tables(graphs)),
            (4, Node::Tables(self.buffers)),
        ]);
        let mut file = b"\0\0\0\0TFL3".to_vec();
        model.append(&mut file, 0);
        file
    }
}
