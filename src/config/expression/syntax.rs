//! Walks the tree of a parsed expression.

use minijinja::machinery::ast::{CallArg, Expr};

/// The expressions whose values `node` works on, from left to right.
///
/// The name of a function that it calls is not among them.
pub fn operands<'n, 'a>(node: &'n Expr<'a>) -> Vec<&'n Expr<'a>> {
    match node {
        Expr::Var(_) | Expr::Const(_) => Vec::new(),
        Expr::UnaryOp(unary) => vec![&unary.expr],
        Expr::BinOp(binary) => vec![&binary.left, &binary.right],
        Expr::GetAttr(access) => vec![&access.expr],
        Expr::GetItem(access) => vec![&access.expr, &access.subscript_expr],
        Expr::List(list) => list.items.iter().collect(),
        Expr::Tuple(tuple) => tuple.items.iter().collect(),
        Expr::Map(map) => map.keys.iter().chain(&map.values).collect(),
        Expr::Slice(slice) => {
            let bounds = [&slice.start, &slice.stop, &slice.step];
            followed_by(&slice.expr, bounds.into_iter().flatten())
        }
        Expr::Compare(chain) => followed_by(&chain.expr, chain.ops.iter().map(|next| &next.expr)),
        Expr::IfExpr(choice) => {
            let branches = [Some(&choice.true_expr), choice.false_expr.as_ref()];
            followed_by(&choice.test_expr, branches.into_iter().flatten())
        }
        Expr::Test(test) => followed_by(&test.expr, values_of(&test.args)),
        Expr::Filter(filter) => filter.expr.iter().chain(values_of(&filter.args)).collect(),
        Expr::Call(call) if called_function(node).is_some() => values_of(&call.args).collect(),
        Expr::Call(call) => followed_by(&call.expr, values_of(&call.args)),
    }
}

/// The name of the function that `node` calls, if it is such a call.
pub fn called_function<'a>(node: &Expr<'a>) -> Option<&'a str> {
    let Expr::Call(call) = node else {
        return None;
    };
    match &call.expr {
        Expr::Var(function) => Some(function.id),
        _ => None,
    }
}

fn followed_by<T>(first: T, rest: impl Iterator<Item = T>) -> Vec<T> {
    std::iter::once(first).chain(rest).collect()
}

fn values_of<'n, 'a>(arguments: &'n [CallArg<'a>]) -> impl Iterator<Item = &'n Expr<'a>> {
    arguments.iter().map(|argument| match argument {
        CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) => value,
    })
}
