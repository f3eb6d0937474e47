package main

// tally is what GET /control/calls answers.
type tally struct {
	Methods       map[string]int `json:"methods"`
	Logins        int            `json:"logins"`
	RefusedLogins int            `json:"refusedLogins"`
	Logouts       int            `json:"logouts"`
	Sessions      int            `json:"sessions"` // open now
}

// counts holds a tally for each user. Calls without a session count for the empty name.
type counts map[string]*tally

func (c counts) of(user string) *tally {
	if c[user] == nil {
		c[user] = &tally{Methods: map[string]int{}}
	}
	return c[user]
}

func (c counts) add(user, method string) {
	c.of(user).Methods[method]++
	if method == "Logout" && user != "" {
		c.of(user).Logouts++
	}
}

func (c counts) addLogin(user string, valid bool) {
	if valid {
		c.of(user).Logins++
	} else {
		c.of(user).RefusedLogins++
	}
}

// sum adds up one user's calls, or everyone's for the empty name.
func (c counts) sum(user string) tally {
	total := tally{Methods: map[string]int{}}
	for name, each := range c {
		if user != "" && user != name {
			continue
		}
		for method, n := range each.Methods {
			total.Methods[method] += n
		}
		total.Logins += each.Logins
		total.RefusedLogins += each.RefusedLogins
		total.Logouts += each.Logouts
	}
	return total
}
