package cli

import "fmt"

// Verify is the command verify of either program. It stops at the first file that fails check.
func Verify(s *Session, paths []string, check func(path string) error) error {
	for _, path := range paths {
		if err := check(path); err != nil {
			return err
		}
		if !s.JSON {
			if _, err := fmt.Printf("%s: ok\n", path); err != nil {
				return err
			}
		}
	}
	return Summarise(s, map[string]int{"verified": len(paths)})
}
