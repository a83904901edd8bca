package sparkconnect

import (
	"context"

	"weir/internal/data/change"
	pb "weir/internal/flow/transform/sparkconnect/connectpb"
)

// Column is a column of a query, with the type that it gets in a table.
type Column struct {
	change.Column
	// Exact is set if Spark gives it in just that type. An array, a map, a struct or a variant becomes JSON.
	Exact bool
}

// Describe returns the columns of a query, which it does not run.
func (s *Session) Describe(ctx context.Context, sql string) (columns []Column, err error) {
	schema := &pb.AnalyzePlanRequest_Schema{Plan: &pb.Plan{Root: relation(sql)}}
	var reply pb.AnalyzePlanResponse
	err = s.callOnce(ctx, "AnalyzePlan", &pb.AnalyzePlanRequest{SessionId: s.id, UserContext: s.user(), Schema: schema}, &reply)
	for _, field := range reply.GetSchema().GetSchema().GetStruct().GetFields() {
		t, exact := typeOf(field.DataType)
		columns = append(columns, Column{change.Column{Name: field.Name, Type: t}, exact})
	}
	return columns, inStatement(sql, err)
}

// typeOf makes text of what Iceberg has no type for, such as an interval.
func typeOf(dataType *pb.DataType) (t change.Type, exact bool) {
	switch kind := dataType.GetKind().(type) {
	case *pb.DataType_Null, *pb.DataType_Byte, *pb.DataType_Short:
		return change.Integer, false
	case *pb.DataType_Integer:
		return change.Integer, true
	case *pb.DataType_Binary:
		return change.Blob, true
	case *pb.DataType_Boolean:
		return change.Boolean, true
	case *pb.DataType_Long:
		return change.BigInt, true
	case *pb.DataType_Float:
		return change.Float, true
	case *pb.DataType_Double:
		return change.Double, true
	case *pb.DataType_Decimal_:
		return change.Decimal(int(kind.Decimal.Precision), int(kind.Decimal.Scale)), true
	case *pb.DataType_Text_:
		return change.Varchar, kind.Text.Collation == "" || kind.Text.Collation == "UTF8_BINARY"
	case *pb.DataType_Date:
		return change.Date, true
	case *pb.DataType_Timestamp:
		return change.TimestampTZ, true
	case *pb.DataType_TimestampNtz:
		return change.Timestamp, true
	case *pb.DataType_Array, *pb.DataType_Struct_, *pb.DataType_Map, *pb.DataType_Variant:
		return change.JSON, false
	}
	return change.Varchar, false
}
