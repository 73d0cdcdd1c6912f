! Link with: cost.f generated/cost*.f generated/areatl.f generated/areacl.f other/slope.f
! A user's program, written against this release. With N = 2, COST is SIN(SIN(ALFA + X1) + X2).
implicit double precision (a-h, o-z)
include 'DIFFSIZES.inc'
common /design/ alfa
dimension x(2), v(2), w(2), hv(2), vv(2, 2), yv(2), av(2), v3(3, 2), y3(3), a3(3)
dimension vmax(nbdirsmax, 2), ymax(nbdirsmax)
real area, areat, rc, hc

alfa = 0.25d0; x = [0.5d0, 0.125d0]
s = sin(alfa + x(1)); c = cos(alfa + x(1))
value = sin(s + x(2)); d2 = cos(s + x(2)); d1 = c*d2
d12 = -value*c; d22 = -value

v = [1, 2]; y = 9; yt = 9
call costtl(2, x, y, v, yt, 3d0)
call expect('costtl', [y, yt, v], [value, 4*d1 + 2*d2, 1d0, 2d0])
yt = 9
call slope(2, x, y, v, yt, 3d0)
call expect('slope', [yt], [4*d1 + 2*d2])
y = 9; yt = 9
call costts(2, x, y)
call costtf(2, x, y, v, yt, 3d0)
call expect('costtf', [y, yt], [value, 4*d1 + 2*d2])
y = 9; yt = 9
call cost_d(2, x, v, y, yt)
call expect('cost_d', [y, yt], [value, d1 + 2*d2])

vv(1, :) = [1, 2]; vv(2, :) = 0; av = [0, 3]; yv = 9
call costtv(2, x, y, vv, yv, av, 2)
call expect('costtv', yv, [d1 + 2*d2, 3*d1])
vmax(1, :) = [1, 2]; vmax(2, :) = [3, 0]; ymax = 9
call cost_dv(2, x, vmax, y, ymax, 2)
call expect('cost_dv', ymax(1:2), [d1 + 2*d2, 3*d1])
v3 = 0; v3(1, 1) = 1; v3(2, 2) = 1; a3 = 0; y3 = 9
call costt2(2, x, y, v3, y3, a3)
call expect('costt2', y3, [d1, d2, d12])

w = 1; y = 9; yc = 2; ac = 3
call costcl(2, x, y, w, yc, ac)
call expect('costcl', [y, w, yc, ac], [value, 1 + 2*d1, 1 + 2*d2, 0d0, 3 + 2*d1])
w = 1; y = 9; yc = 2; ac = 3
call costfw(2, x, y)
call costbw(2, x, y, w, yc, ac)
call expect('costbw', [y, w, yc, ac], [value, 1 + 2*d1, 1 + 2*d2, 0d0, 3 + 2*d1])
w = 9; yc = 2
call cost_b(2, x, w, y, yc)
call expect('cost_b', [w, yc], [2*d1, 2*d2, 0d0])

vv = 0; yv = [1, 2]; av = 0
call costcv(2, x, y, vv, yv, av, 2)
call expect('costcv', [vv, av], [d1, 2*d1, d2, 2*d2, d1, 2*d1])
v = [0, 1]; yt = 9; w = 0; yc = 1; ac = 0; hv = 0; yct = 0; act = 0
call costc2(2, x, y, v, yt, 0d0, w, yc, ac, hv, yct, act)
call expect('costc2', [yt, w, ac, hv, act], [d2, d1, d2, d1, d12, d22, d12])

call odyssey_release
call areatl(2., 3., area, 1., 2., areat)
call expect('areatl', dble([area, areat]), [12d0, 20d0])
rc = 0; hc = 0; areat = 1
call areacl(2., 3., area, rc, hc, areat)
call expect('areacl', dble([area, rc, hc]), [12d0, 12d0, 4d0])
print '(a)', 'done'

contains
  subroutine expect(name, found, expected)
    character(*) name
    dimension found(:), expected(:)
    if (.not. all(abs(found - expected) <= 1d-13*abs(expected))) print *, name, found, expected
  end subroutine
end

! For BROKEN in cost.f.
subroutine absent(x, y)
  y = x
end
