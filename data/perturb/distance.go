package perturb

import "math/bits"

// unknown is the id of a word that matches no other.
const unknown = -1

// A pattern measures edit distances from one task to many, by Myers's
// bit-parallel algorithm. A column of the usual table is held as the differences
// between its cells, +1 in one bit set and -1 in another, so that 64 of the
// pattern's words are handled at once.
type pattern struct {
	size   int
	rows   []int32    // word id -> its row in a block; row 0, for every other word, is empty
	blocks [][]uint64 // for each 64 words: row -> the positions at which that word stands
	carry  []uint8    // differences along the edge between two blocks: bit 0 is +1, bit 1 is -1
}

func newPattern(ids []int32, vocabulary int) *pattern {
	p := &pattern{size: len(ids), rows: make([]int32, vocabulary)}
	rows := int32(1)
	for _, id := range ids {
		if id != unknown && p.rows[id] == 0 {
			p.rows[id] = rows
			rows++
		}
	}
	for i, id := range ids {
		if i%64 == 0 {
			p.blocks = append(p.blocks, make([]uint64, rows))
		}
		if id != unknown {
			p.blocks[i/64][p.rows[id]] |= 1 << (i % 64)
		}
	}
	return p
}

func (p *pattern) distance(ids []int32) int {
	for len(p.carry) < len(ids) {
		p.carry = append(p.carry, 0)
	}
	carry, rows := p.carry[:len(ids)], p.rows

	// Start from the top of the last column, and add the differences down it.
	distance := len(ids)
	for b, block := range p.blocks {
		plus, minus := ^uint64(0), uint64(0)
		for i, id := range ids {
			inPlus, inMinus := uint64(1), uint64(0) // the top row counts up
			if b > 0 {
				inPlus, inMinus = uint64(carry[i]&1), uint64(carry[i]>>1)
			}
			match := block[rows[id]]
			down := match | minus
			match |= inMinus
			across := ((match&plus + plus) ^ plus) | match
			acrossPlus, acrossMinus := minus|^(across|plus), plus&across
			carry[i] = uint8(acrossPlus>>63 | acrossMinus>>63<<1)
			acrossPlus, acrossMinus = acrossPlus<<1|inPlus, acrossMinus<<1|inMinus
			plus, minus = acrossMinus|^(down|acrossPlus), acrossPlus&down
		}
		unused := max(0, 64*(b+1)-p.size)
		distance += bits.OnesCount64(plus<<unused) - bits.OnesCount64(minus<<unused)
	}
	return distance
}
