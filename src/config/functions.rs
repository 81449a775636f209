//! What expressions need for talking to chips: bit operations, integers in byte strings, and a checksum.

use minijinja::value::{Kwargs, Value, ValueKind};
use minijinja::{Environment, Error, ErrorKind};

#[derive(Clone, Copy)]
enum Order {
    Big,
    Little,
}

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_function("band", |a: i64, b: i64| a & b);
    environment.add_function("bor", |a: i64, b: i64| a | b);
    environment.add_function("bxor", |a: i64, b: i64| a ^ b);
    environment.add_function("shl", |value: i64, count: u32| {
        Ok(i128::from(value) << shift(count)?)
    });
    environment.add_function("shr", |value: i128, count: u32| Ok(value >> shift(count)?));
    environment.add_function("bits", |value: i128, lowest: u32, count: u32| {
        Ok((value >> shift(lowest)?) & ((1 << shift(count)?) - 1))
    });
    environment.add_function("clamp", clamp);
    environment.add_function("bytes_be", |value: i64, count: usize| {
        to_bytes(value, count, Order::Big)
    });
    environment.add_function("bytes_le", |value: i64, count: usize| {
        to_bytes(value, count, Order::Little)
    });
    environment.add_function("text", |list: Value| {
        bytes(&list).map(|bytes| {
            String::from_utf8_lossy(&bytes)
                .trim_end_matches('\0')
                .to_owned()
        })
    });
    environment.add_function("crc8", crc8);
    for (prefix, signed) in [("u", false), ("i", true)] {
        let mut add = |name: String, width, order| {
            environment.add_function(name, move |list: Value, offset: Option<usize>| {
                from_bytes(&bytes(&list)?, offset.unwrap_or(0), width, order, signed)
            });
        };
        add(format!("{prefix}8"), 1, Order::Big);
        for width in 2..=4 {
            add(format!("{prefix}{}be", width * 8), width, Order::Big);
            add(format!("{prefix}{}le", width * 8), width, Order::Little);
        }
    }
}

fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}

/// Fuel does not count the work inside a function, and `[0] * n` can be of any length.
fn bytes(list: &Value) -> Result<Vec<u8>, Error> {
    const MOST: usize = 1 << 16;
    if !matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Err(invalid(format!(
            "a list of bytes is needed here, not {}",
            list.kind()
        )));
    }
    let bytes: Vec<u8> = list
        .try_iter()?
        .take(MOST + 1)
        .map(u8::try_from)
        .collect::<Result<_, _>>()?;
    if bytes.len() > MOST {
        Err(invalid(format!(
            "the list is over the limit of {MOST} bytes"
        )))
    } else {
        Ok(bytes)
    }
}

fn shift(count: u32) -> Result<u32, Error> {
    if count < 64 {
        Ok(count)
    } else {
        Err(invalid(format!("{count} bits are more than a number has")))
    }
}

fn clamp(value: Value, low: Value, high: Value) -> Result<Value, Error> {
    if ![&value, &low, &high]
        .iter()
        .all(|operand| operand.is_number())
        || low > high
    {
        return Err(invalid(
            "clamp takes a number, a low limit and a high limit".into(),
        ));
    }
    Ok(value.clamp(low, high))
}

fn from_bytes(
    bytes: &[u8],
    offset: usize,
    width: usize,
    order: Order,
    signed: bool,
) -> Result<i64, Error> {
    let field = bytes.get(offset..).and_then(|rest| rest.get(..width));
    let field = field.ok_or_else(|| {
        invalid(format!(
            "{} bytes have no {width} at offset {offset}",
            bytes.len()
        ))
    })?;
    let append = |value: i64, byte: &u8| value << 8 | i64::from(*byte);
    let value = match order {
        Order::Big => field.iter().fold(0, append),
        Order::Little => field.iter().rev().fold(0, append),
    };
    let spare = 64 - 8 * width;
    Ok(if signed {
        value << spare >> spare
    } else {
        value
    })
}

/// A negative value gives its two's complement. One that does not fit is an error, never cut short.
fn to_bytes(value: i64, count: usize, order: Order) -> Result<Vec<Value>, Error> {
    if !(1..=8).contains(&count)
        || !(-(1 << (8 * count - 1))..1 << (8 * count)).contains(&i128::from(value))
    {
        return Err(invalid(format!("the value does not fit in {count} bytes")));
    }
    let mut bytes: Vec<Value> = value.to_le_bytes()[..count]
        .iter()
        .map(|&byte| byte.into())
        .collect();
    if let Order::Big = order {
        bytes.reverse();
    }
    Ok(bytes)
}

fn crc8(list: Value, poly: Option<u8>, init: Option<u8>, named: Kwargs) -> Result<u8, Error> {
    let poly = named.get::<Option<u8>>("poly")?.or(poly).unwrap_or(0x31);
    let init = named.get::<Option<u8>>("init")?.or(init).unwrap_or(0xFF);
    named.assert_all_used()?;
    let one_bit = |crc: u8, _| {
        if crc & 0x80 == 0 {
            crc << 1
        } else {
            crc << 1 ^ poly
        }
    };
    Ok(bytes(&list)?
        .iter()
        .fold(init, |crc, byte| (0..8).fold(crc ^ byte, one_bit)))
}
