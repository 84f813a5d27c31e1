//! The wire format of protocol buffers, field by field. A generated decoder would refuse a whole
//! message for one flaw, and copy all that it reads.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Varint(u64),
    Fixed(u64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// The bytes end first.
    Short,
    Malformed,
}

/// A message's fields with their numbers. It ends at the first flaw.
#[derive(Clone)]
pub(crate) struct Fields<'a> {
    /// From the field that comes next, or has the flaw.
    pub rest: &'a [u8],
}

pub(crate) fn fields(message: &[u8]) -> Fields<'_> {
    Fields { rest: message }
}

#[inline]
pub(crate) fn varint(bytes: &mut &[u8]) -> Result<u64, Flaw> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Ok(value);
        }
    }
    Err(if bytes.len() < 10 { Flaw::Short } else { Flaw::Malformed })
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn try_next(&mut self) -> Result<(u32, Value<'a>), Flaw> {
        let mut rest = self.rest;
        let tag = varint(&mut rest)?;
        let number = u32::try_from(tag >> 3).ok().filter(|&it| it != 0).ok_or(Flaw::Malformed)?;
        let len_bytes = match tag & 7 {
            0 => {
                let value = varint(&mut rest)?;
                self.rest = rest;
                return Ok((number, Value::Varint(value)));
            }
            1 => 8,
            2 => usize::try_from(varint(&mut rest)?).map_err(|_| Flaw::Short)?,
            5 => 4,
            _ => return Err(Flaw::Malformed),
        };
        let (bytes, rest) = rest.split_at_checked(len_bytes).ok_or(Flaw::Short)?;
        self.rest = rest;
        Ok((
            number,
            if tag & 7 == 2 { Value::Bytes(bytes) } else { Value::Fixed(little_endian(bytes)) },
        ))
    }

    /// The last field with this number, which is the one that counts.
    pub fn get(&self, number: u32) -> Option<Value<'a>> {
        self.all(number).last()
    }

    pub fn all(&self, number: u32) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.clone().filter(move |it| it.0 == number).map(|it| it.1)
    }

    /// 0 if it is not there.
    pub fn number(&self, number: u32) -> u64 {
        self.get(number).map_or(0, Value::number)
    }

    /// Empty if it is not there.
    pub fn bytes(&self, number: u32) -> &'a [u8] {
        self.get(number).map_or(&[], Value::bytes)
    }

    /// A repeated field of varints, packed or not.
    pub fn varints(&self, number: u32) -> impl Iterator<Item = u64> + use<'a> {
        self.all(number).flat_map(|value| {
            let mut packed = value.bytes();
            let single = if let Value::Varint(single) = value { Some(single) } else { None };
            single.into_iter().chain(std::iter::from_fn(move || varint(&mut packed).ok()))
        })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().ok()
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn number(self) -> u64 {
        if let Self::Varint(number) | Self::Fixed(number) = self { number } else { 0 }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    #[inline]
    pub fn fields(self) -> Fields<'a> {
        fields(self.bytes())
    }

    /// A number of eight bytes, or the first of a packed list of them.
    pub fn first_fixed(self) -> u64 {
        self.bytes().get(..8).map_or(self.number(), little_endian)
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
