package cli

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/alecthomas/kong"
)

// numberMappers replace kong's readers of numbers, which take -1 for a flag and 010 for eight, and speak of Go's types.
func numberMappers() (options []kong.Option) {
	for _, kind := range []reflect.Kind{reflect.Int, reflect.Int64, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Float64} {
		options = append(options, kong.KindMapper(kind, kong.MapperFunc(decodeNumber)))
	}
	return options
}

func decodeNumber(ctx *kong.DecodeContext, target reflect.Value) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("a number must follow")
	}
	text := token.String()
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || math.IsNaN(value):
		return fmt.Errorf("%q is not a number", text)
	case value <= 0 && ctx.Value.Tag.Has("positive"):
		return fmt.Errorf("%s is not above zero", text)
	case value < 0 && target.CanUint():
		return fmt.Errorf("%s is below zero", text)
	}
	if err := setNumber(target, text); errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%s is too large", text)
	} else if err != nil {
		return fmt.Errorf("%s is not a whole number in plain digits", text)
	}
	return nil
}

func setNumber(target reflect.Value, text string) error {
	switch bits := target.Type().Bits(); {
	case target.CanInt():
		n, err := strconv.ParseInt(text, 10, bits)
		target.SetInt(n)
		return err
	case target.CanUint():
		n, err := strconv.ParseUint(text, 10, bits)
		target.SetUint(n)
		return err
	}
	x, err := strconv.ParseFloat(text, 64)
	target.SetFloat(x)
	return err
}
