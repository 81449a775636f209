//! Turns a `.tflite` file into a [`Network`].
//!
//! Most operators of a streaming model only move values about: they join the new frame to the
//! remembered ones, slice and split. Here a tensor is the list of its values' addresses, so those
//! operators run once, on addresses, and only arithmetic is left for run time.

mod activation;
mod builder;
mod elementwise;
mod filter;
mod layout;
mod scope;
mod variables;
mod window;

use crate::error::{Cause, Result};
use crate::features::BANDS;
use crate::network::Network;
use crate::quantisation::Quantisation;
use crate::tflite::{self, ElementType, Graph, Operator, OperatorKind, Tensor};
use builder::{Builder, Storage, Values};
use scope::Scope;
use variables::Variables;

/// The work that an operator counts for, beside its values. It bounds the number of operators.
const OPERATOR_WORK: usize = 1000;
/// The field of CALL_ONCE's options that names a graph.
const SETUP_GRAPH: usize = 0;

pub fn compile(file: &[u8]) -> Result<Network> {
    if !tflite::is_model(file) {
        return Err(Cause::NotTensorFlowLite);
    }
    let graph = Graph::main(file)?;
    let (input_index, output_index) = graph.input_and_output()?;
    let input_tensor = graph.tensor(input_index)?;
    let output_tensor = graph.tensor(output_index)?;
    if !input_tensor.size().is_multiple_of(BANDS) || output_tensor.size() != 1 {
        return Err(Cause::WrongInterface);
    }
    let input_quantisation = interface_quantisation(&input_tensor)?;
    let output_quantisation = interface_quantisation(&output_tensor)?;

    let mut compiler = Compiler::default();
    let mut scope = Scope::new(graph);
    let input = compiler
        .builder
        .allocate(Storage::Integers, input_tensor.size())?;
    scope.define(input_index, Values::new(Storage::Integers, input.clone()))?;
    compiler.run_setup(graph)?;
    compiler.add_graph(&mut scope)?;
    let output = scope.values(output_index, &mut compiler.builder)?;

    Ok(Network {
        memory: compiler.builder.memory,
        layers: compiler.builder.layers,
        input,
        input_quantisation,
        output: output.addresses[0],
        output_quantisation,
    })
}

fn interface_quantisation(tensor: &Tensor) -> Result<Quantisation> {
    match tensor.element {
        ElementType::Int8 | ElementType::Uint8 => tensor.quantisation(),
        _ => Err(Cause::NotQuantised),
    }
}

#[derive(Default)]
struct Compiler<'a> {
    builder: Builder,
    variables: Variables<'a>,
}

impl<'a> Compiler<'a> {
    /// Runs the graphs that CALL_ONCE names, which give the variables their first values.
    fn run_setup(&mut self, main: Graph<'a>) -> Result<()> {
        for operator in main.operators()? {
            let operator = operator?;
            self.count(&operator)?;
            if operator.kind == OperatorKind::CallOnce {
                let setup = main.sibling(operator.integer_option(SETUP_GRAPH))?;
                self.add_graph(&mut Scope::new(setup))?;
                self.builder.run_and_drop_layers();
            }
        }
        Ok(())
    }

    fn count(&mut self, operator: &Operator) -> Result<()> {
        let tensors = operator.inputs.len() + operator.outputs.len();
        self.builder.count_work(OPERATOR_WORK + tensors)
    }

    fn add_graph(&mut self, scope: &mut Scope<'a>) -> Result<()> {
        for operator in scope.graph.operators()? {
            let operator = operator?;
            self.count(&operator)?;
            self.add_operator(scope, &operator)?;
        }
        self.variables.save(&mut self.builder)
    }

    fn add_operator(&mut self, scope: &mut Scope<'a>, operator: &Operator<'a>) -> Result<()> {
        use OperatorKind::*;

        let builder = &mut self.builder;
        let values = match operator.kind {
            CallOnce => return Ok(()),
            VariableHandle => return scope.define_handle(operator),
            AssignVariable => return self.variables.assign(builder, scope, operator),
            SplitEvenly | SplitBySizes => return layout::split(builder, scope, operator),
            ReadVariable => self.variables.read(builder, scope, operator)?,
            Reshape => scope.values(operator.input(0)?, builder)?,
            Concatenation => layout::concatenate(builder, scope, operator)?,
            StridedSlice => layout::slice(builder, scope, operator)?,
            Convolution | DepthwiseConvolution => filter::convolve(builder, scope, operator)?,
            FullyConnected => filter::connect_fully(builder, scope, operator)?,
            AveragePool | MaxPool => filter::pool(builder, scope, operator)?,
            Add => elementwise::add(builder, scope, operator)?,
            Multiply => elementwise::multiply(builder, scope, operator)?,
            Logistic => elementwise::logistic(builder, scope, operator)?,
            Quantize => elementwise::quantise(builder, scope, operator)?,
            Dequantize => elementwise::dequantise(builder, scope, operator)?,
        };
        scope.define(operator.output()?, values)
    }
}
