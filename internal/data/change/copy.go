package change

// AppendRow appends a row of another batch, whose columns are the first of this one's.
func (b *Batch) AppendRow(from *Batch, row int) {
	for i := range from.Vectors {
		switch v, source := &b.Vectors[i], &from.Vectors[i]; {
		case source.Null(row):
			v.AppendNull()
		case source.HoldsBytes():
			v.AppendBytes(source.Bytes(row))
		default:
			v.data = append(v.data, source.data[row*v.width:][:v.width]...)
			v.rows++
		}
	}
}

// ComparesBytewise reports whether SQL takes two values of a type for equal only if AppendKey gives the same for them.
func ComparesBytewise(t Type) bool {
	return t != Float && t != Double && t != Interval && t != TimeTZ
}

// AppendKey appends to key what stands for a row's values in some columns.
func (b *Batch) AppendKey(key []byte, row int, columns []int) []byte {
	for _, column := range columns {
		switch v := &b.Vectors[column]; {
		case v.Null(row):
			key = append(key, 0)
		case v.HoldsBytes():
			key = append(le.AppendUint32(append(key, 1), uint32(len(v.Bytes(row)))), v.Bytes(row)...)
		default:
			key = append(append(key, 1), v.data[row*v.width:][:v.width]...)
		}
	}
	return key
}
