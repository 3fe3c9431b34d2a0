"""The tables of `sql-basics`. All of the data is made up, and model-written.

Each has a unique label, a group, two numbers, and a column with missing values. The groups have 5, 3, 2 and
2 rows. The first number has one repeated value, away from its ends, and no column is stored in order.
"""

from .sql_database import Table


def _table(name: str, columns: str, rows: str) -> Table:
    kinds = ("TEXT", "TEXT", "INT", "INT", "TEXT")
    cells = [[cell.strip() for cell in row.split(",")] for row in rows.strip().replace("\n", ";").split(";")]
    return Table(
        name,
        list(zip(columns.split(), kinds, strict=True)),
        [(label, group, int(a), int(b), None if rest == "-" else rest) for label, group, a, b, rest in cells],
    )


# By what one row is called.
TRAINING = {
    "employee": _table(
        "employees",
        "name department salary age email",
        """
        Maria, Sales, 5200, 41, maria@example.com; Farid, Finance, 6100, 29, -
        Adam, Sales, 3900, 52, adam@example.com; Lena, Support, 3400, 36, lena@example.com
        Miguel, Design, 4700, 23, -; Priya, Sales, 7300, 38, priya@example.com
        Hugo, Finance, 4400, 58, hugo@example.com; Chen, Sales, 4400, 27, -
        Mei, Support, 3100, 45, mei@example.com; Sofia, Finance, 6800, 33, sofia@example.com
        Ivan, Sales, 5600, 31, -; Grace, Design, 5000, 49, grace@example.com
        """,
    ),
    "product": _table(
        "products",
        "name category price weight supplier",
        """
        Teapot, Kitchen, 35, 900, Norda; Hose, Garden, 28, 2100, -
        Stapler, Office, 12, 300, Papyr; Blender, Kitchen, 89, 1800, Norda
        Tent, Camping, 140, 2600, -; Kettle, Kitchen, 45, 1100, Brill
        Rake, Garden, 22, 1300, Verda; Whisk, Kitchen, 8, 350, -
        Lamp, Office, 28, 700, Brill; Mower, Garden, 210, 1500, Verda
        Toaster, Kitchen, 55, 3200, -; Compass, Camping, 18, 250, Polar
        """,
    ),
    "movie": _table(
        "movies",
        "title genre budget runtime director",
        """
        Night Ferry, Drama, 24, 118, Okafor; Red Harbor, Action, 95, 126, -
        Second Helping, Comedy, 12, 94, Lind; Low Tide, Drama, 7, 141, Baptiste
        Attic, Horror, 4, 88, -; Salt Road, Drama, 40, 102, Okafor
        Overdrive, Action, 150, 109, Reyes; Dear Winter, Drama, 18, 155, -
        Best Man Down, Comedy, 30, 99, Lind; Skyfire, Action, 70, 133, Novak
        Glass House, Drama, 55, 83, -; Cellar Door, Horror, 18, 113, Hale
        """,
    ),
    "city": _table(
        "cities",
        "name country population elevation mayor",
        """
        Belmar, Spain, 82000, 40, Ortega; Norvik, Norway, 15000, 210, -
        Altura, Peru, 47000, 3100, Quispe; Robledo, Spain, 130000, 650, Marin
        Kitano, Japan, 260000, 90, -; Costa Alba, Spain, 23000, 15, Vidal
        Buenavista, Peru, 95000, 1800, Rojas; Torrela, Spain, 31000, 820, -
        Fjellby, Norway, 9000, 540, Berg; Santa Rita, Peru, 31000, 2400, Flores
        Brisas, Spain, 64000, 300, -; Minato, Japan, 180000, 5, Sato
        """,
    ),
}

TEST = {
    "player": _table(
        "players",
        "surname team score height nickname",
        """
        Keller, Hawks, 64, 188, Ace; Diaz, Lions, 81, 175, -
        Moss, Hawks, 37, 201, Tower; Abara, Bears, 52, 182, Flash
        Kim, Wolves, 45, 169, -; Rossi, Hawks, 93, 179, Chief
        Novak, Lions, 29, 194, Red; Haddad, Hawks, 45, 172, -
        Kowalski, Bears, 18, 185, Doc; Silva, Lions, 70, 191, Sky
        Berg, Hawks, 58, 177, -; Tanaka, Wolves, 76, 197, Rock
        """,
    ),
    "car": _table(
        "cars",
        "model color mileage horsepower owner",
        """
        Corsa, blue, 54000, 90, Patel; Golf, red, 88000, 150, -
        Focus, blue, 23000, 125, Meyer; Yaris, white, 112000, 72, Dubois
        Civic, green, 41000, 180, -; Octavia, blue, 135000, 115, Olsen
        Panda, red, 36000, 69, Costa; Accord, blue, 36000, 190, -
        Mustang, white, 9000, 310, Young; Clio, red, 67000, 100, Weber
        Astra, blue, 76000, 130, -; Leaf, green, 17000, 145, Ito
        """,
    ),
    "apartment": _table(
        "apartments",
        "address district rent area tenant",
        """
        Park Lane 4, Central, 1400, 62, Jensen; Mill Road 17, Harbor, 950, 48, -
        Oak Street 9, Central, 800, 35, Ali; Chapel Row 2, Northside, 1100, 91, Moreau
        Pine Court 6, Westend, 650, 54, -; King Street 30, Central, 2300, 84, Fischer
        Dock Way 12, Harbor, 1750, 70, Nair; Abbey Close 1, Central, 950, 41, -
        Station Road 8, Northside, 720, 28, Lopez; Pier Walk 5, Harbor, 1250, 110, Evans
        Temple Yard 3, Central, 1600, 77, -; Elm Drive 21, Westend, 1900, 96, Wong
        """,
    ),
    "account": _table(
        "accounts",
        "username region balance overdraft phone",
        """
        Robin, East, 2400, 500, 555-0101; Harper, South, 860, 1200, -
        Alex, East, 5100, 250, 555-0114; Jordan, West, 310, 800, 555-0127
        Riley, North, 1500, 100, -; Casey, East, 120, 650, 555-0133
        Morgan, South, 7800, 400, 555-0148; Drew, East, 1100, 2000, -
        Rowan, West, 3600, 900, 555-0152; Sam, South, 1100, 150, 555-0169
        Taylor, East, 1900, 1500, -; Blake, North, 640, 300, 555-0175
        """,
    ),
}
