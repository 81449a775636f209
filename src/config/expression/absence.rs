//! Tells whether a condition failed because a name has no value, or for another reason.
//!
//! With `level` absent, `level > 3` is simply false. But `u16be(raw, 0) > 3 or level` must still
//! fail if `raw` is too short, or a broken sensor would look like a quiet one.

use minijinja::Value;
use minijinja::machinery::ast::{BinOpKind, Expr, UnaryOpKind};

use super::engine;
use super::size::WorkCounter;
use super::syntax::operands;

/// Whether the operation that made `tree` fail was given something that rests on an absent name.
pub fn explains_failure(tree: &Expr<'_>, context: &Value, work: &WorkCounter) -> bool {
    let inquiry = AbsenceAnalysis { context, work };
    if !inquiry.mentions_absent_name(tree) {
        return false;
    }

    let mut failed = tree;
    loop {
        let operands = inquiry.evaluated_operands(failed);
        match operands.iter().find(|node| inquiry.value(node).is_none()) {
            Some(cause) => failed = cause,
            None => return operands.iter().any(|node| inquiry.needs_absent_name(node)),
        }
    }
}

struct AbsenceAnalysis<'a> {
    context: &'a Value,
    work: &'a WorkCounter,
}

impl AbsenceAnalysis<'_> {
    /// The value of a part of the expression, or `None` if that part fails.
    fn value(&self, node: &Expr<'_>) -> Option<Value> {
        engine::evaluate(node, self.context, self.work).ok()
    }

    /// The operands of `node`, without the branch that an `if` does not take.
    fn evaluated_operands<'n, 'a>(&self, node: &'n Expr<'a>) -> Vec<&'n Expr<'a>> {
        let mut operands = operands(node);
        if let Expr::IfExpr(choice) = node {
            let test = self.value(&choice.test_expr);
            if test.is_some_and(|test| test.is_true()) {
                operands.truncate(2);
            } else {
                operands.remove(1);
            }
        }
        operands
    }

    fn mentions_absent_name(&self, node: &Expr<'_>) -> bool {
        if let Expr::Var(name) = node {
            let value = self.context.get_attr(name.id).unwrap_or_default();
            return value.is_undefined();
        }

        let operands = operands(node);
        operands.iter().any(|node| self.mentions_absent_name(node))
    }

    /// Whether the value of `node` is made from an absent name that nothing has replaced.
    fn needs_absent_name(&self, node: &Expr<'_>) -> bool {
        if !self.mentions_absent_name(node) {
            return false;
        }
        if matches!(node, Expr::Var(_)) || handles_absence(node) {
            return self.value(node).is_some_and(|value| value.is_undefined());
        }

        let operands = operands(node);
        operands.iter().any(|node| self.needs_absent_name(node))
    }
}

/// Whether `node` can give a proper value for an undefined operand, as `default` does.
fn handles_absence(node: &Expr<'_>) -> bool {
    match node {
        Expr::Test(_) | Expr::IfExpr(_) => true,
        Expr::Filter(filter) => matches!(filter.name, "default" | "d"),
        Expr::UnaryOp(unary) => matches!(unary.op, UnaryOpKind::Not),
        Expr::BinOp(binary) => matches!(binary.op, BinOpKind::ScAnd | BinOpKind::ScOr),
        _ => false,
    }
}
