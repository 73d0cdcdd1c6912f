! Written for Tapenade's code for foo(y,z)/(x,z,u) and g(g,y)/(x). A 9 is left over from before.
implicit double precision (a-h, o-z)
include 'DIFFSIZES.inc'
dimension x(2), y(2), xd(2), yd(2), xv(nbdirsmax, 2), yv(nbdirsmax, 2)
dimension zv(nbdirsmax), uv(nbdirsmax), gv(nbdirsmax)
x = [2, 3]
z = 5; u = 7; xd = [1, 2]; yd = 9; zd = 3; ud = 4
call foo_d(2, x, xd, y, yd, z, zd, u, ud, 2d0)
print *, y, yd, zd, ud
z = 5; u = 7; xd = 9; yd = [1, 2]; zd = 3; ud = 9
call foo_b(2, x, xd, y, yd, z, zd, u, ud, 2d0)
print *, xd, yd, zd, ud
z = 5; u = 7; xv = 0; xv(1, 1) = 1; xv(2, 2) = 1; yv = 9; zv = 0; uv = 1
call foo_dv(2, x, xv, y, yv, z, zv, u, uv, 2d0, 2)
print *, yv(1:2, :), zv(1:2)
s = 1; sd = 9; xd = [1, 2]
gd = g_d(2, x, xd, s, sd, g)
print *, g, gd, sd
s = 1; sd = 2; xd = 9
call g_b(2, x, xd, s, sd, 1d0)
print *, xd, sd
s = 1
call g_dv(2, x, xv, s, zv, g, gv, 2)
print *, g, gv(1:2), zv(1:2)
end
