package plot

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/job"
)

func TestAwkwardSeriesAreDrawn(t *testing.T) {
	figures := []Figure{
		Losses("plain", []float64{3, 2, 1.5}, nil),
		{LogX: true, LogY: true, Series: []Series{{X: []float64{0, 1, 10, 100}, Y: []float64{1, math.NaN(), 2, 30}, Style: Points}}},
		{LogY: true, Series: []Series{{Y: []float64{0.5, math.Inf(1)}}}},
		{LogY: true},
	}
	path := filepath.Join(t.TempDir(), "figure.PNG")
	f, err := Create(job.Env{}, path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Draw(figures...); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	if size, err := png.DecodeConfig(bytes.NewReader(data)); err != nil || size.Width != 2340 || size.Height != 936 {
		t.Errorf("got %+v, %v; want two rows of three panels", size, err)
	}
}

func TestNamesStayText(t *testing.T) {
	var svg bytes.Buffer
	if err := Write(&svg, "svg", Losses("<script>&", []float64{2, 1}, []float64{3, 2})); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg.Bytes(), new(struct{})); err != nil || !strings.Contains(svg.String(), "&lt;script&gt;&amp;") {
		t.Errorf("the title is not escaped: %v", err)
	}
}

func TestUnknownFormatIsRefused(t *testing.T) {
	if _, err := Create(job.Env{}, "loss.gif"); !errors.As(err, new(job.UsageError)) {
		t.Errorf("got %v", err)
	}
}
