#include "rewrite/sass/limbs.h"

#include "rewrite/accumulate/job.h"

namespace detshim::sass {

Limbs::Limbs(Assembler& out, Scratch scratch, int size_at, DType type)
    : out_(out),
      in_(scratch),
      stride_(scratch.address + 1),
      size_at_(size_at),
      type_(type),
      count_(rewriter::limbs_of(static_cast<rewriter::PageKind>(type))),
      exponent_bits_(type == DType::f16   ? 5
                     : type == DType::f64 ? 11
                                          : 8),
      fraction_bits_(8 * size_of(type) - 1 - exponent_bits_) {}

// Puts the first limb's address in `slot`. Lanes that have none go from kWanted to kOther.
void Limbs::find_first() {
  constexpr std::uint32_t kWithinBlock = 0xff'ffff;
  const Register bytes = in_.held;
  const Register offset = in_.spare;
  const unsigned size_log2 = ceil_log2(size_of(type_));
  out_.load_parameter(bytes, size_at_, 4);
  out_.logic(offset, in_.address, kWithinBlock, kZero, kA & kB);
  out_.add(offset, offset, -out_.generation().shared_start);
  out_.test(kOther, offset, Relation::at_least, bytes, kWanted);
  out_.test(kWanted, offset, Relation::less, bytes, kWanted);
  out_.subtract(in_.slot, in_.address, offset);
  out_.shift_right(offset, offset, size_log2);
  out_.shift_right(stride_, bytes, size_log2);
  out_.add(in_.slot, in_.slot, bytes);
  out_.shift_left(stride_, stride_, 2);
  out_.multiply(in_.slot, offset, sizeof(int), in_.slot);
}

// For the lanes of kOther, which then have nothing more to add.
void Limbs::note_infinities(Register top, Register fraction) {
  out_.shift_right(in_.held, top, 31);
  out_.add(in_.held, in_.held, 1);
  out_.logic(in_.spare, fraction, type_ == DType::f64 ? in_.value : kZero, kZero, kA | kB);
  out_.test(kFound, in_.spare, Relation::unequal, kZero);
  out_.when(kFound).move(in_.held, 3);
  out_.multiply(in_.spare, stride_, count_, in_.slot);
  out_.when(kOther).update_shared(in_.held, in_.spare, Update::set_bits, in_.held);
  out_.when(kOther).copy(kWanted, !kAlways);
}

// Adds `piece` at the bit that `tries` has, with minus the sign that the second half of `tag` has. That way
// round, 2^31 fits in a factor.
void Limbs::add_piece(Register piece) {
  const Register rest = in_.held;
  const Register old = in_.spare;
  const Register limb = in_.spare + 1;
  out_.test(kOther, piece, Relation::unequal, kZero, kWanted);
  out_.multiply(rest, piece, in_.tag + 1);
  out_.logic(old, in_.tries, 31, kZero, kA & kB);
  out_.shift_right(limb, in_.tries, 5);
  out_.move(rest + 1, ~0U);
  out_.shift_left(old, rest + 1, old);
  out_.multiply(limb, limb, stride_, in_.slot);
  out_.multiply_add(rest, rest, old, kZero, true);
  const int loop = out_.here();
  out_.when(kOther).update_shared(old, limb, Update::add, rest);
  // The limb now has the low half of its old value plus the rest, with a sign. What remains is the carry.
  out_.multiply_add(rest, old, 1, rest, true);
  out_.add(limb, limb, stride_);
  out_.multiply_add(rest, rest, ~0U, rest, true);
  out_.test(kOther, rest + 1, Relation::unequal, kZero, kOther);
  out_.multiply_add(rest, rest + 1, 1, kZero, true);
  out_.any_lane(kFound, kOther);
  out_.when(kFound).branch(loop);
}

void Limbs::add(const std::function<void()>& stop) {
  const Register top = in_.value + size_of(type_) / 8;
  const Register place = in_.tries;
  const Register fraction = in_.tag;
  const std::uint32_t below_exponent = 31 - exponent_bits_;
  const std::uint32_t not_finite = (1U << exponent_bits_) - 1;
  find_first();
  if_any(out_, kOther, stop);
  out_.shift_right(place, top, below_exponent);
  out_.shift_right(in_.tag + 1, top, 30);
  out_.logic(fraction, top, (1U << below_exponent) - 1, kZero, kA & kB);
  out_.logic(place, place, not_finite, kZero, kA & kB);
  out_.logic(in_.tag + 1, in_.tag + 1, 2, kZero, kA & kB);
  out_.test(kOther, place, Relation::equal, not_finite, kWanted);
  out_.add(in_.tag + 1, in_.tag + 1, ~0U);
  if_any(out_, kOther, [&] { note_infinities(top, fraction); });
  out_.test(kFound, place, Relation::unequal, kZero);
  out_.when(kFound).logic(fraction, fraction, 1U << below_exponent, kZero, kA | kB);
  out_.when(kFound).add(place, place, ~0U);
  if (size_of(type_) == 2) out_.shift_right(fraction, fraction, 16);
  if (type_ == DType::f64) {
    constexpr std::uint32_t kLowBits = 26;
    out_.move(top, fraction);
    out_.logic(fraction, in_.value, (1U << kLowBits) - 1, kZero, kA & kB);
    add_piece(fraction);
    out_.shift_pair_right(fraction, in_.value, kLowBits);
    out_.add(place, place, kLowBits);
  }
  add_piece(fraction);
}

void Limbs::total() {
  // A limb's weight need not fit in a double, but its square root does.
  constexpr int kBias = 1023;
  constexpr int kExponentShift = 20;
  const int least_exponent = 2 - (1 << (exponent_bits_ - 1)) - fraction_bits_;
  const auto root_for = [&](int limb) {
    return static_cast<std::uint32_t>(kBias + (least_exponent >> 1) + 16 * limb) << kExponentShift;
  };
  const Register root = in_.spare;
  const auto load_into = [this](Register to) {
    out_.move(to, kZero);
    out_.when(kWanted).load_shared(to, in_.slot);
  };
  find_first();
  for (const Register cleared : {in_.value, in_.value + 1, root}) out_.move(cleared, kZero);
  out_.move(root + 1, root_for(0));
  const int loop = out_.here();
  load_into(in_.held);
  out_.integer_to_double(in_.held, in_.held);
  out_.add(in_.slot, in_.slot, stride_);
  out_.multiply_doubles(in_.held, in_.held, root);
  out_.multiply_doubles(in_.held, in_.held, root);
  out_.add(root + 1, root + 1, root_for(1) - root_for(0));
  if (least_exponent % 2 != 0) out_.add_doubles(in_.held, in_.held, in_.held);
  out_.test(kFound, root + 1, Relation::unequal, root_for(count_));
  out_.add_doubles(in_.value, in_.value, in_.held);
  out_.when(kFound).branch(loop);
  load_into(in_.held);
  for (const auto& [bit, infinity] : {std::pair(1U, 0x7ff0'0000U), {2U, 0xfff0'0000U}}) {
    out_.logic(root + 1, in_.held, bit, kZero, kA & kB);
    out_.multiply(root + 1, root + 1, infinity / bit);
    out_.add_doubles(in_.value, in_.value, root);
  }
}

void Limbs::clear() {
  find_first();
  out_.move(in_.tries, count_);
  const int loop = out_.here();
  out_.when(kWanted).store_shared(in_.slot, kZero);
  out_.test(kFound, in_.tries, Relation::unequal, kZero);
  out_.add(in_.tries, in_.tries, ~0U);
  out_.add(in_.slot, in_.slot, stride_);
  out_.when(kFound).branch(loop);
}

}  // namespace detshim::sass
